#include "fs/quantize/job.h"

#include "codec/encode/output_types.h"
#include "codec/encode/safetensors.h"
#include "codec/model/files/side_file.h"
#include "codec/model/folder/config.h"
#include "fs/compare/loss_report.h"
#include "fs/output/file.h"
#include "fs/output/progress.h"
#include "fs/quantize/fill.h"

#include <string.h>
#include <unistd.h>

struct writing {
    struct qfs_output_file *weights;
    struct qfs_progress progress;
};

static bool write_at(void *context, const void *bytes, size_t size, uint64_t offset, GError **error)
{
    return qfs_output_write_at(((struct writing *)context)->weights, bytes, size, offset, error);
}

static void advance(void *context, uint64_t done)
{
    qfs_progress_update(&((struct writing *)context)->progress, done);
}

static struct qfs_output_file *open_output(const struct qfs_quantize_job *job, const char *path,
                                           GPtrArray *outputs, GError **error)
{
    struct qfs_output_file *output = qfs_output_open(
        path, job->source->sources, QFS_OUTPUT_SEEKS | (job->force ? 0 : QFS_OUTPUT_IS_NEW), error);

    if (output)
        g_ptr_array_add(outputs, output);
    return output;
}

/* The config with what a loader must know of the quantization. NULL if that is nothing. */
static GArray *describing_config(const struct qfs_quantize_job *job,
                                 const struct qfs_output_layout *layout,
                                 const struct qfs_document *config)
{
    g_autoptr(cJSON) json = qfs_document_json(config);
    int before = cJSON_GetArraySize(json);

    qfs_output_layout_describe(layout, &job->request, json);
    if (cJSON_GetArraySize(json) == before)
        return NULL;

    GArray *described = qfs_documents_new();

    qfs_documents_add_json(described, QFS_CONFIG_NAME, json);
    return described;
}

/* Makes the folders on the way to a document, and puts each new one at the front of `made`. */
static bool make_subfolders(const char *top, const char *name, GPtrArray *made, GError **error)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *path = g_strdup_printf("%s/%.*s", top, (int)(slash - name), name);

        if (mkdir(path, 0777) == 0)
            g_ptr_array_insert(made, 0, g_steal_pointer(&path));
        else if (errno != EEXIST)
            return qfs_fail_errno(error, "%s: cannot make the folder", path);
    }
    return true;
}

static void remove_if_empty(void *path)
{
    rmdir(path);
    g_free(path);
}

/* Beside a lone file goes only a config that it cannot be loaded without. */
static bool write_documents(const struct qfs_quantize_job *job,
                            const struct qfs_output_layout *layout, GPtrArray *outputs,
                            GPtrArray *folders, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(job->path);

    for (guint i = 0; i < job->documents->len; i++) {
        const struct qfs_document *document =
            &g_array_index(job->documents, struct qfs_document, i);
        g_autoptr(GArray) described = g_str_equal(document->name, QFS_CONFIG_NAME)
                                          ? describing_config(job, layout, document)
                                          : NULL;
        g_autofree char *path = qfs_path_join(folder, document->name);
        GBytes *text =
            described ? g_array_index(described, struct qfs_document, 0).text : document->text;

        if (!described && !job->in_own_folder)
            continue;
        if (!make_subfolders(folder, document->name, folders, error))
            return false;

        struct qfs_output_file *output = open_output(job, path, outputs, error);

        if (!output ||
            !qfs_output_write(output, g_bytes_get_data(text, NULL), g_bytes_get_size(text), error))
            return qfs_fail_in(
                error, "%s",
                job->in_own_folder
                    ? ""
                    : "this type needs a config of its own, so give -o a new folder: ");
    }
    return true;
}

static cJSON *make_report(const struct qfs_quantize_job *job,
                          const struct qfs_output_layout *layout, struct qfs_loss_sum *losses)
{
    g_autoptr(GArray) quantized = g_array_new(FALSE, FALSE, sizeof(struct qfs_tensor_loss));
    cJSON *report = cJSON_CreateObject();

    for (guint i = 0; i < layout->tensors->len; i++) {
        const struct qfs_output_tensor *tensor =
            &g_array_index(layout->tensors, struct qfs_output_tensor, i);
        struct qfs_tensor_loss loss = {tensor->from->name, tensor->format,
                                       qfs_loss_sum_total(&losses[i])};

        if (tensor->is_quantized)
            g_array_append_val(quantized, loss);
    }
    qfs_json_add_text(report, "output", job->path);
    qfs_json_add_text(report, "type", job->request.type);
    if (layout->llama_cpp)
        qfs_json_add_text(report, "llama_cpp", layout->llama_cpp);
    qfs_json_add_count(report, "input_bytes", job->source->model->stored_size);
    qfs_json_add_count(report, "output_bytes", layout->size);
    qfs_report_add_rounded(report, "compression",
                           (double)job->source->model->stored_size / (double)layout->size);
    if (layout->note)
        qfs_json_add_text(report, "note", layout->note);
    qfs_json_add_count(report, "tensors_quantized", quantized->len);
    qfs_json_add_count(report, "tensors_kept", layout->tensors->len - quantized->len);
    qfs_report_add_losses(report, quantized);
    return report;
}

static bool write_weights(const struct qfs_quantize_job *job,
                          const struct qfs_output_layout *layout, struct qfs_output_file *output,
                          struct qfs_loss_sum *losses, GError **error)
{
    const struct qfs_keyed_view *keyed = job->source->keyed;

    if (!qfs_output_reserve(output, layout->size, error))
        return false;

    struct writing writing = {output, qfs_progress_begin(keyed->view->size)};
    bool ok = qfs_fill(layout, keyed, job->engine,
                       (struct qfs_fill_sink){write_at, advance, &writing}, losses, error);

    qfs_progress_end(&writing.progress, ok ? keyed->view->size : 0);
    return ok || qfs_source_blame(qfs_sources_first_present(job->source->sources), error);
}

cJSON *qfs_quantize_job_run(const struct qfs_quantize_job *job, GError **error)
{
    g_autoptr(qfs_output_layout) layout =
        qfs_output_lay_out(job->source->model, job->documents, &job->request, error);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(remove_if_empty);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)qfs_output_free);

    if (!layout)
        return qfs_null(qfs_source_blame(qfs_sources_first_present(job->source->sources), error));

    g_autofree struct qfs_loss_sum *losses = g_new0(struct qfs_loss_sum, layout->tensors->len + 1);
    struct qfs_output_file *weights = write_documents(job, layout, outputs, folders, error)
                                          ? open_output(job, job->path, outputs, error)
                                          : NULL;

    if (!weights || !write_weights(job, layout, weights, losses, error))
        return NULL;
    for (guint i = 0; i < outputs->len; i++) {
        if (!qfs_output_flush(outputs->pdata[i], error))
            return NULL;
    }
    /* The weights come last, so that a store never shows them without their config. */
    for (guint i = 0; i < outputs->len; i++) {
        if (!qfs_output_commit(outputs->pdata[i], error))
            return NULL;
    }
    return make_report(job, layout, losses);
}

#include "fs/catalog/parsed_model.h"

#include "codec/base/parse_budget.h"
#include "codec/model/folder/folder.h"
#include "codec/model/open.h"

#include <sys/sysinfo.h>
#include <xxhash.h>

void qfs_parsed_model_free(struct qfs_parsed_model *parsed)
{
    g_clear_pointer(&parsed->views, g_ptr_array_unref);
    g_clear_pointer(&parsed->shards, g_ptr_array_unref);
    g_clear_pointer(&parsed->model, qfs_model_free);
    g_free(parsed);
}

/* PyTorch maps a file privately and writably, which Linux refuses beyond its RAM plus swap. */
static uint64_t mappable_size(void)
{
    struct sysinfo machine;

    sysinfo(&machine);
    return ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit / 64 * 63;
}

static bool add_views(struct qfs_parsed_model *parsed, GError **error)
{
    struct qfs_model *model = parsed->model;

    qfs_view_sort(model->tensors, model->float_type);
    parsed->shards = qfs_folder_shards(model, mappable_size());
    parsed->needs_shards = qfs_folder_needs_shards(model, mappable_size());
    parsed->views = g_ptr_array_new_with_free_func((GDestroyNotify)qfs_keyed_view_free);
    for (guint i = 0; i <= parsed->shards->len; i++) {
        struct qfs_keyed_view *view =
            qfs_keyed_view_new(i ? parsed->shards->pdata[i - 1] : model->tensors, model->metadata,
                               model->float_type, error);

        if (!view)
            return qfs_source_blame(model->container->first_source, error);
        g_ptr_array_add(parsed->views, view);
    }
    return true;
}

bool qfs_parsed_model_load(struct qfs_sources *sources, const char *file,
                           struct qfs_model_options options, struct qfs_parsed_model **parsed,
                           GError **error)
{
    g_autoptr(qfs_parsed_model) made = g_new0(struct qfs_parsed_model, 1);

    qfs_parse_budget_begin();
    made->model = qfs_model_open(sources, file, options, error);

    bool ok = made->model && (!made->model->needs_view || add_views(made, error));

    made->memory = qfs_parse_budget_end();
    *parsed = ok && made->views ? g_steal_pointer(&made) : NULL;
    return ok;
}

uint64_t qfs_parsed_model_digest(const struct qfs_parsed_model *parsed)
{
    uint64_t digest = 0;

    for (guint i = 0; i < parsed->views->len; i++) {
        GBytes *header = ((const struct qfs_keyed_view *)parsed->views->pdata[i])->view->header;

        digest =
            XXH3_64bits_withSeed(g_bytes_get_data(header, NULL), g_bytes_get_size(header), digest);
    }
    return digest;
}

static void view_summary_clear(void *pointer)
{
    g_free(((struct qfs_view_summary *)pointer)->name);
}

struct qfs_summary qfs_summary_of(const struct qfs_parsed_model *parsed)
{
    const struct qfs_model *model = parsed->model;
    GArray *views = g_array_new(FALSE, FALSE, sizeof(struct qfs_view_summary));
    uint64_t values = 0;

    for (guint i = 0; i < model->tensors->len; i++)
        values += qfs_shape_values(&((const struct qfs_tensor *)model->tensors->pdata[i])->shape);
    g_array_set_clear_func(views, view_summary_clear);
    for (guint i = 0; i < parsed->views->len; i++) {
        struct qfs_view_summary view = {
            qfs_folder_weights_name(model, i, i ? parsed->shards->len : 0),
            ((const struct qfs_keyed_view *)parsed->views->pdata[i])->view->size};

        g_array_append_val(views, view);
    }
    return (struct qfs_summary){
        .views = views,
        .format = g_strdup(model->format),
        .notes = model->notes->len ? g_strdup(model->notes->str) : NULL,
        .stored_size = model->stored_size,
        .values = values,
        .tensor_count = model->tensors->len,
        .needs_shards = parsed->needs_shards,
        .is_quantized = model->is_quantized,
        .takes_projector = model->takes_projector,
        .has_config = model->config || model->is_carrying || model->adapter,
        .is_unloadable = model->unloadable != NULL,
        .digest = qfs_parsed_model_digest(parsed),
    };
}

void qfs_summary_clear(struct qfs_summary *summary)
{
    g_clear_pointer(&summary->views, g_array_unref);
    g_clear_pointer(&summary->format, g_free);
    g_clear_pointer(&summary->notes, g_free);
}

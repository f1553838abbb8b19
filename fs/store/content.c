#include "fs/store/content.h"

#include "codec/base/footprint.h"
#include "codec/model/belonging.h"
#include "codec/model/folder.h"
#include "codec/model/name.h"

#include <sys/sysinfo.h>

void qfs_content_free(struct qfs_content *content)
{
    g_clear_pointer(&content->images, g_ptr_array_unref);
    g_clear_pointer(&content->documents, g_array_unref);
    g_free(content);
}

static void member_clear(void *pointer)
{
    g_free(((struct qfs_member *)pointer)->name);
}

void qfs_summary_clear(struct qfs_summary *summary)
{
    g_clear_pointer(&summary->members, g_array_unref);
    g_clear_pointer(&summary->format, g_free);
    g_clear_pointer(&summary->notes, g_free);
}

bool qfs_summary_agrees(const struct qfs_summary *a, const struct qfs_summary *b)
{
    bool agrees = a->members && b->members && a->members->len == b->members->len;

    for (guint i = 0; agrees && i < a->members->len; i++)
        agrees = g_array_index(a->members, struct qfs_member, i).size ==
                 g_array_index(b->members, struct qfs_member, i).size;
    return agrees;
}

/* PyTorch maps a file privately and writably, which Linux refuses beyond its RAM plus swap. */
static uint64_t mappable_size(void)
{
    struct sysinfo machine;

    sysinfo(&machine);
    return ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit / 64 * 63;
}

static bool add_image(struct qfs_content *content, GArray *members, const struct qfs_model *model,
                      GPtrArray *tensors, unsigned shards, GError **error)
{
    struct qfs_image *image = qfs_image_new(tensors, model->metadata, error);

    if (!image)
        return false;

    struct qfs_member member = {qfs_folder_weights_name(model, members->len, shards),
                                image->view->size};

    g_ptr_array_add(content->images, image);
    g_array_append_val(members, member);
    return true;
}

static bool add_images(struct qfs_content *content, GArray *members, const struct qfs_model *model,
                       const GPtrArray *shards, GError **error)
{
    content->images = g_ptr_array_new_with_free_func((GDestroyNotify)qfs_image_free);

    bool ok = add_image(content, members, model, model->tensors, 0, error);

    for (guint i = 0; ok && i < shards->len; i++)
        ok = add_image(content, members, model, shards->pdata[i], shards->len, error);
    return ok;
}

static GArray *members_new(void)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(struct qfs_member));

    g_array_set_clear_func(members, member_clear);
    return members;
}

/* Takes over `documents`, which are NULL after an error. */
static bool add_documents(struct qfs_content *content, GArray *members, GArray *documents)
{
    content->documents = documents;
    for (guint i = 0; content->documents && i < content->documents->len; i++) {
        const struct qfs_document *document =
            &g_array_index(content->documents, struct qfs_document, i);
        struct qfs_member member = {g_strdup(document->name),
                                    document->text ? g_bytes_get_size(document->text) : 0,
                                    !document->text};

        g_array_append_val(members, member);
    }
    return content->documents != NULL;
}

static bool load(struct qfs_sources *sources, const char *file, struct qfs_content_request request,
                 struct qfs_content **content, struct qfs_summary *summary, GError **error)
{
    g_autoptr(qfs_model) model = qfs_model_open(sources, file, request.options, error);

    *content = NULL;
    if (!model || !model->needs_view)
        return model != NULL;
    qfs_view_sort(model->tensors);

    g_autoptr(GPtrArray) shards = qfs_folder_shards(model->tensors, mappable_size());
    g_autoptr(GArray) members = members_new();

    *content = g_new0(struct qfs_content, 1);
    if (request.documents
            ? !add_documents(*content, members, qfs_folder_documents(model, sources, shards, error))
            : !add_images(*content, members, model, shards, error) &&
                  !qfs_source_blame(qfs_sources_first_present(sources), error)) {
        g_clear_pointer(content, qfs_content_free);
        return false;
    }
    *summary = (struct qfs_summary){
        .members = g_array_ref(members),
        .format = g_strdup(model->format),
        .notes = model->notes->len ? g_strdup(model->notes->str) : NULL,
        .stored_size = model->stored_size,
        .view_size = request.documents ? 0 : g_array_index(members, struct qfs_member, 0).size,
        .tensor_count = model->tensors->len,
        .belongings = request.documents ? qfs_folder_belongings(model, sources) : 0,
        .is_unloadable = model->unloadable != NULL,
    };
    return qfs_sources_check_lookups(sources, error);
}

static bool load_side_file(struct qfs_sources *sources, const char *file,
                           struct qfs_content **content, struct qfs_summary *summary,
                           GError **error)
{
    g_autoptr(GString) text = NULL;

    *content = NULL;
    if (!qfs_belonging_clean(sources, file, &text, error))
        return false;
    if (!text)
        return true;

    GArray *documents = qfs_documents_new();

    qfs_documents_add(documents, file, g_steal_pointer(&text));
    *content = g_new0(struct qfs_content, 1);
    summary->members = members_new();
    return add_documents(*content, summary->members, documents);
}

bool qfs_content_load(struct qfs_sources *sources, const char *file,
                      struct qfs_content_request request, struct qfs_content **content,
                      struct qfs_summary *summary, GError **error)
{
    qfs_footprint_begin();

    bool loaded = request.documents && !qfs_model_name_parse(file, &(struct qfs_model_name){0})
                      ? load_side_file(sources, file, content, summary, error)
                      : load(sources, file, request, content, summary, error);

    summary->is_large = qfs_footprint_end();
    return loaded;
}

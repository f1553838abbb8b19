#include "fs/catalog/document_set.h"

#include "codec/base/parse_budget.h"
#include "codec/model/folder/belonging.h"
#include "codec/model/folder/folder.h"

#include <xxhash.h>

static struct qfs_document_set *set_new(struct qfs_sources *sources)
{
    struct qfs_document_set *set = qfs_document_set_ref(g_new0(struct qfs_document_set, 1));

    set->sources = sources;
    return set;
}

/* Consumes the reference. What was read counts only if nothing was being written meanwhile. */
static struct qfs_document_set *finish(struct qfs_document_set *made, GError **error)
{
    g_autoptr(qfs_document_set) set = made;

    if (!set->documents || !qfs_sources_check_lookups(set->sources, error) ||
        !qfs_sources_verify(set->sources, error))
        return qfs_null(qfs_sources_explain_by_change(set->sources, error));
    qfs_sources_suspend(set->sources);
    set->sources->listed = NULL;
    for (guint i = 0; i < set->documents->len; i++) {
        GBytes *text = g_array_index(set->documents, struct qfs_document, i).text;
        gsize size = 0;
        const void *bytes = text ? g_bytes_get_data(text, &size) : NULL;

        set->size += size;
        set->digest = XXH3_64bits_withSeed(bytes, size, set->digest);
    }
    return g_steal_pointer(&set);
}

struct qfs_document_set *qfs_document_set_of_model(const struct qfs_parsed_model *parsed,
                                                   struct qfs_sources *sources, GError **error)
{
    struct qfs_document_set *set = set_new(sources);
    /* What is found out about the folder must not stay with the model, which may outlast it. */
    struct qfs_model model = *parsed->model;

    model.notes = g_string_new(model.notes->str);
    model.unloadable = g_strdup(model.unloadable);
    qfs_parse_budget_begin();
    set->documents = qfs_folder_documents(&model, sources, parsed->shards, error);
    qfs_parse_budget_end();
    set->belongings = qfs_folder_belongings(&model, sources);
    set->has_weights = !model.unloadable;
    set->notes = g_string_free(model.notes, model.notes->len == 0);
    g_free(model.unloadable);
    return finish(set, error);
}

struct qfs_document_set *qfs_document_set_of_side_file(const char *name,
                                                       struct qfs_sources *sources, GError **error)
{
    struct qfs_document_set *set = set_new(sources);
    GString *text;

    qfs_parse_budget_begin();
    if (qfs_belonging_clean(sources, name, &text, error))
        set->documents = qfs_documents_new();
    qfs_parse_budget_end();
    if (set->documents && text)
        qfs_documents_add(set->documents, name, text);
    else if (text)
        g_string_free(text, TRUE);
    return finish(set, error);
}

struct qfs_document_set *qfs_document_set_of_text(const char *name, GString *text,
                                                  struct qfs_sources *sources, GError **error)
{
    struct qfs_document_set *set = set_new(sources);

    set->documents = qfs_documents_new();
    qfs_documents_add(set->documents, name, text);
    return finish(set, error);
}

struct qfs_document_set *qfs_document_set_ref(struct qfs_document_set *set)
{
    set->references++;
    return set;
}

void qfs_document_set_unref(struct qfs_document_set *set)
{
    if (--set->references > 0)
        return;
    g_clear_pointer(&set->documents, g_array_unref);
    qfs_sources_free(set->sources);
    g_free(set->notes);
    g_free(set);
}

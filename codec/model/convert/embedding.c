#include "codec/model/convert/embedding.h"

#include "codec/base/text.h"
#include "codec/container/gguf_draft.h"
#include "codec/model/document.h"

#include <inttypes.h>

enum {
    POOLING_RANK = 4, /* llama.cpp's number for running the classifier */
};

/* sentence-transformers has a flag for each mode, or lately one word. */
static const struct {
    const char *flag, *word;
} modes[] = {
    [QFS_POOLING_MEAN] = {"pooling_mode_mean_tokens", "mean"},
    [QFS_POOLING_FIRST] = {"pooling_mode_cls_token", "cls"},
    [QFS_POOLING_LAST] = {"pooling_mode_lasttoken", "lasttoken"},
};

static enum qfs_pooling_mode find_pooling(const GArray *documents)
{
    for (guint i = 0; i < documents->len; i++) {
        const struct qfs_document *document = &g_array_index(documents, struct qfs_document, i);
        g_autoptr(cJSON) settings = g_pattern_match_simple("*_Pooling/config.json", document->name)
                                        ? qfs_document_json(document)
                                        : NULL;

        for (enum qfs_pooling_mode mode = QFS_POOLING_MEAN; mode <= QFS_POOLING_LAST; mode++) {
            if (cJSON_IsTrue(qfs_json_get(settings, modes[mode].flag)) ||
                g_strcmp0(qfs_json_string(qfs_json_get(settings, "pooling_mode")),
                          modes[mode].word) == 0)
                return mode;
        }
    }
    return QFS_POOLING_NONE;
}

static bool add_labels(struct qfs_converter *converter, GError **error)
{
    g_autofree char *key =
        g_strconcat(converter->keys.architecture, ".classifier.output_labels", NULL);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(qfs_text_free_string);
    uint64_t count;

    if (!qfs_name_mapper_count(&converter->mapper, "labels", &count, error))
        return false;
    if (count > QFS_LABELS_MAX)
        return qfs_fail(error, "it has more labels than the limit of %d", QFS_LABELS_MAX);
    for (uint64_t i = 0; i < count; i++) {
        g_autofree char *number = g_strdup_printf("%" PRIu64, i);
        const char *label =
            qfs_json_string(qfs_json_get(qfs_json_get(converter->given, "id2label"), number));

        g_ptr_array_add(labels, g_string_new(label ? label : number));
    }
    qfs_gguf_set_strings(converter->result->draft, key, labels);
    return true;
}

bool qfs_embedding_add_keys(struct qfs_converter *converter, const GArray *documents,
                            GError **error)
{
    bool classifies;

    if (!qfs_name_mapper_holds(&converter->mapper, "classifies", &classifies, error) ||
        (classifies && !add_labels(converter, error)))
        return false;

    unsigned mode = classifies ? POOLING_RANK : find_pooling(documents);

    return mode == QFS_POOLING_NONE ||
           qfs_converter_set(converter, "pooling_type", QFS_GGUF_U32, mode, error);
}

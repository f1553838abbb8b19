#include "codec/model/vision/processor.h"

#include "codec/model/files/side_file.h"

#include <math.h>
#include <string.h>

#define TOKENIZER_NAME QFS_PROCESSOR_TOKENIZER ".json"
#define TEMPLATE_NAME "chat_template.json"

static const char *const stems[] = {"preprocessor_config", "processor_config",
                                    "video_preprocessor_config", NULL};

/* What GGUF records or the weights decide. A file beside the model may differ in the rest. */
static const char *const settled[] = {"processor_class",
                                      "image_mean",
                                      "image_std",
                                      "patch_size",
                                      "merge_size",
                                      "max_image_size",
                                      "temporal_patch_size",
                                      "image_seq_len",
                                      "image_seq_length",
                                      "spatial_merge_size",
                                      NULL};

cJSON *qfs_processor_take(cJSON *config, const char *class_name)
{
    cJSON *processor = cJSON_CreateObject();

    for (const char *const *stem = stems; *stem; stem++) {
        cJSON *settings = cJSON_DetachItemFromObject(config, *stem);

        if (settings) {
            qfs_json_add_text(settings, "processor_class", class_name);
            cJSON_AddItemToObject(processor, *stem, settings);
        }
    }
    return processor;
}

/* To the precision of f32. A size may be spelled as one number, or as a height and a width. */
static bool agree(const cJSON *ours, const cJSON *theirs)
{
    const cJSON *other = theirs->child;
    double a;
    double b;

    if (qfs_json_number(ours, &a) && qfs_json_number(theirs, &b))
        return fabs(a - b) <= 1e-6 * fabs(a);
    if (!other)
        return ours->child ? agree(theirs, ours) : cJSON_Compare(ours, theirs, true);
    for (const cJSON *item = ours->child ? ours->child : ours; item && other; other = other->next) {
        if (!agree(item, other))
            return false;
        item = ours->child ? item->next : item;
    }
    return !other;
}

/* transformers 5 keeps the image processor's settings inside the processor's. */
static bool check_fit(const cJSON *processor, const cJSON *theirs, GError **error)
{
    const cJSON *const places[] = {theirs, qfs_json_get(theirs, "image_processor")};

    for (const cJSON *ours = processor->child; ours; ours = ours->next) {
        for (const cJSON *item = ours->child; item; item = item->next) {
            for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
                const cJSON *other = qfs_json_get(places[i], item->string);

                if (other && g_strv_contains(settled, item->string) && !agree(item, other))
                    return qfs_fail(error, "its %s differs", item->string);
            }
        }
    }
    return true;
}

static bool add_settings(struct qfs_model *model, struct qfs_sources *sources, const cJSON *ours,
                         GArray *documents, GError **error)
{
    g_autofree char *name = g_strconcat(ours->string, ".json", NULL);
    g_autofree char *lack = g_strdup_printf("the %s beside it is not used", name);
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) theirs = NULL;

    if (qfs_side_file_json(sources, name, &theirs, &failure) && theirs &&
        check_fit(model->processor, theirs, &failure))
        qfs_documents_add(documents, name, NULL);
    else
        qfs_documents_add_json(documents, name, ours);
    return !failure || qfs_model_excuse(model, lack, failure, error);
}

/* The tokenizer's settings, rebuilt or the user's; `*settings` is NULL if it has none. */
static bool read_tokenizer(struct qfs_sources *sources, const GArray *documents, cJSON **settings,
                           GError **error)
{
    GBytes *bytes = qfs_documents_text(documents, TOKENIZER_NAME);
    gsize size;

    if (!bytes)
        return !qfs_documents_have(documents, TOKENIZER_NAME) ||
               qfs_side_file_json(sources, TOKENIZER_NAME, settings, error);

    const char *data = g_bytes_get_data(bytes, &size);
    g_autofree char *text = g_strndup(data, size);

    *settings = qfs_json_parse_python(text, strlen(text), error);
    return *settings != NULL;
}

/* A processor does not look for its template among the tokenizer's settings. */
static void add_template(const cJSON *settings, GArray *documents)
{
    const cJSON *template = qfs_json_get(settings, "chat_template");
    g_autoptr(cJSON) document = cJSON_CreateObject();

    for (const cJSON *named = template ? template->child : NULL; named; named = named->next) {
        if (g_strcmp0(qfs_json_string(qfs_json_get(named, "name")), "default") == 0)
            template = qfs_json_get(named, "template");
    }
    if (!qfs_json_string(template) || qfs_documents_have(documents, TEMPLATE_NAME) ||
        qfs_documents_have(documents, "chat_template.jinja"))
        return;
    qfs_json_add_text(document, "chat_template", qfs_json_string(template));
    qfs_documents_add_json(documents, TEMPLATE_NAME, document);
}

static void complete_tokenizer(cJSON *settings, const cJSON *roles, GArray *documents)
{
    bool has_changed = false;

    for (const cJSON *role = roles->child; role; role = role->next) {
        if (!qfs_json_get(settings, role->string) &&
            !qfs_json_get(qfs_json_get(settings, "extra_special_tokens"), role->string)) {
            qfs_json_add_text(settings, role->string, role->valuestring);
            has_changed = true;
        }
    }
    if (has_changed) {
        qfs_documents_remove(documents, TOKENIZER_NAME);
        qfs_documents_add_json(documents, TOKENIZER_NAME, settings);
    }
}

bool qfs_processor_add_documents(struct qfs_model *model, struct qfs_sources *sources,
                                 GArray *documents, GError **error)
{
    g_autoptr(cJSON) tokenizer = NULL;

    if (!model->processor)
        return true;
    for (const char *const *stem = stems; *stem; stem++) {
        const cJSON *ours = qfs_json_get(model->processor, *stem);

        if (ours && !add_settings(model, sources, ours, documents, error))
            return false;
    }
    if (!read_tokenizer(sources, documents, &tokenizer, error))
        return false;
    if (tokenizer) {
        add_template(tokenizer, documents);
        complete_tokenizer(tokenizer, qfs_json_get(model->processor, QFS_PROCESSOR_TOKENIZER),
                           documents);
    }
    return true;
}

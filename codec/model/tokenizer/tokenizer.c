#include "codec/model/tokenizer/tokenizer.h"

#include "codec/container/gguf_field.h"
#include "codec/model/files/side_file.h"
#include "codec/model/tokenizer/fit.h"
#include "codec/model/tokenizer/markers.h"
#include "codec/model/tokenizer/pipeline.h"
#include "codec/model/tokenizer/settings.h"
#include "codec/model/tokenizer/vocabulary_read.h"

#include <string.h>

static const char not_rebuilt[] = "its tokenizer cannot be rebuilt";

/*
 * One folder may hold many GGUF files, and a tokenizer that is meant for only one of them. The
 * first of these files that it has decides: if that does not fit, the rest are not looked at.
 */
static const struct user_file {
    const char *name;
    qfs_fit_fn *fits;
} user_files[] = {
    {QFS_PIPELINE_NAME, qfs_fit_tokenizer_json},
    {"tokenizer.model", qfs_fit_sentencepiece},
    {"vocab.json", qfs_fit_vocab_json},
    {QFS_SETTINGS_NAME, qfs_fit_tokenizer_config},
    {QFS_GENERATION_NAME, qfs_fit_generation_config},
    {"merges.txt", qfs_fit_other_text},
    {"special_tokens_map.json", qfs_fit_other_json},
    {"added_tokens.json", qfs_fit_other_json},
    {"chat_template.jinja", qfs_fit_other_text},
    {"chat_template.json", qfs_fit_other_json},
};

static bool is_language_model(const struct qfs_model *model)
{
    const struct qfs_container *container = model->container;

    return container->type->holds_documents && !model->side_files && !model->is_carrying &&
           (model->config || qfs_gguf_has(container, QFS_TOKENIZER_KIND_KEY) ||
            qfs_gguf_has(container, QFS_TOKENS_KEY));
}

bool qfs_tokenizer_identify(struct qfs_model *model, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (!is_language_model(model))
        return true;
    model->dialect = qfs_dialect_of(model->container, &failure);
    return model->dialect || qfs_model_excuse(model, not_rebuilt, failure, error);
}

static bool take_user_file(const struct user_file *file, const struct qfs_fit *fit,
                           struct qfs_sources *sources, GArray *documents, GError **error)
{
    const struct qfs_source *source = qfs_sources_open(sources, file->name, error);
    g_autoptr(GString) content = source ? qfs_side_file_read(source, error) : NULL;

    if (!content)
        return false;

    /* Loaders choke on the mark, so a file that has one is shown without it. */
    bool is_marked = g_str_has_prefix(content->str, QFS_BYTE_ORDER_MARK);

    if (is_marked)
        g_string_erase(content, 0, strlen(QFS_BYTE_ORDER_MARK));
    if (!file->fits(fit, content, error))
        return false;
    qfs_documents_add(documents, file->name, is_marked ? g_steal_pointer(&content) : NULL);
    return true;
}

static bool add_user_files(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                           struct qfs_sources *sources, GArray *documents, GError **error)
{
    const struct qfs_stored *embedding =
        qfs_container_find(model->container, "token_embd", ".weight");
    struct qfs_fit fit = {
        .vocabulary = vocabulary,
        .rows = embedding && embedding->shape.rank == 2 ? embedding->shape.dims[0] : 0,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(user_files); i++) {
        g_autoptr(GError) failure = NULL;

        if (!qfs_sources_find(sources, user_files[i].name))
            continue;
        if (take_user_file(&user_files[i], &fit, sources, documents, &failure)) {
            fit.is_vouched_for = true;
            continue;
        }

        g_autofree char *lack = g_strdup_printf("the %s beside it is not used", user_files[i].name);

        if (!qfs_model_excuse(model, lack, failure, error))
            return false;
        if (!fit.is_vouched_for)
            break;
    }
    return true;
}

/* The older formats leave the steps to a class, which only the settings name. */
static bool has_tokenizer(const GArray *documents)
{
    bool has_older = qfs_documents_have(documents, "tokenizer.model") ||
                     (qfs_documents_have(documents, "vocab.json") &&
                      qfs_documents_have(documents, "merges.txt"));

    return qfs_documents_have(documents, QFS_PIPELINE_NAME) ||
           (has_older && qfs_documents_have(documents, QFS_SETTINGS_NAME));
}

static bool add_pipeline(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                         GArray *documents, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GString *text = qfs_pipeline_print(vocabulary, &failure);

    if (!text)
        return qfs_model_excuse(model, not_rebuilt, failure, error);
    qfs_documents_add(documents, QFS_PIPELINE_NAME, text);
    return true;
}

static bool add_generation(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                           GArray *documents, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(cJSON) settings = qfs_settings_for_generation(vocabulary, &failure);

    if (!settings)
        return qfs_model_excuse(model, "it has no " QFS_GENERATION_NAME, failure, error);
    qfs_documents_add_json(documents, QFS_GENERATION_NAME, settings);
    return true;
}

/* Rebuilds whichever of the three files the user has not supplied. */
static bool add_missing(struct qfs_model *model, const struct qfs_vocabulary *vocabulary,
                        GArray *documents, GError **error)
{
    if (!has_tokenizer(documents) && vocabulary->dialect &&
        !add_pipeline(model, vocabulary, documents, error))
        return false;

    /*
     * A model with a config gets the other two in any case. With no settings, transformers would
     * quietly make it an empty tokenizer of its model type.
     */
    if (!has_tokenizer(documents) && !model->config)
        return true;
    if (!qfs_documents_have(documents, QFS_SETTINGS_NAME)) {
        g_autoptr(cJSON) settings = qfs_settings_for_tokenizer(model, vocabulary, error);

        if (!settings)
            return false;
        qfs_documents_add_json(documents, QFS_SETTINGS_NAME, settings);
    }
    return qfs_documents_have(documents, QFS_GENERATION_NAME) ||
           add_generation(model, vocabulary, documents, error);
}

static struct qfs_vocabulary *read_vocabulary(const struct qfs_model *model, GError **error)
{
    g_autoptr(qfs_vocabulary) vocabulary =
        qfs_vocabulary_read(model->container, model->dialect, error);

    return vocabulary && qfs_markers_apply(vocabulary, error) ? g_steal_pointer(&vocabulary) : NULL;
}

bool qfs_tokenizer_add_documents(struct qfs_model *model, struct qfs_sources *sources,
                                 GArray *documents, GError **error)
{
    g_autoptr(qfs_vocabulary) vocabulary = NULL;
    g_autoptr(GError) failure = NULL;

    if (!is_language_model(model))
        return true;
    if (qfs_gguf_has(model->container, QFS_TOKENS_KEY))
        vocabulary = read_vocabulary(model, &failure);
    if (failure && !qfs_model_excuse(model, not_rebuilt, failure, error))
        return false;
    return add_user_files(model, vocabulary, sources, documents, error) &&
           (!vocabulary || add_missing(model, vocabulary, documents, error));
}

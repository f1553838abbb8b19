#include "codec/model/tokenizer/templates.h"

#include "codec/container/gguf_field.h"

#include <string.h>

/* All text is in expressions, so that no setting of Jinja's trims it. */
#define EACH(body) "{% for m in messages %}" body "{% endfor %}"
#define BY_ROLE(system, user, assistant)                                                           \
    "{% if m.role == 'system' %}{{ " system " }}{% elif m.role == 'user' %}{{ " user " }}{% else " \
    "%}{{ " assistant " }}{% endif %}"

/* Each message follows its role's name, and so does the answer. */
#define HEADED(before, after, content, end)                                     \
    EACH("{{ '" before "' + m.role + '" after "' + " content " + '" end "' }}") \
    "{% if add_generation_prompt %}{{ '" before "assistant" after "' }}{% endif %}"

/* One instruction holds all the messages up to an answer. */
#define OLD_MISTRAL(lead, gap, answer)                                                      \
    EACH("{% if loop.first or loop.previtem.role not in ('system', 'user') %}{{ '" lead     \
         "[INST]" gap                                                                       \
         "' }}{% endif %}" BY_ROLE("m.content + '\\n\\n'", "m.content + '" lead "[/INST]'", \
                                   "'" gap "' + " answer " + '</s>'"))
#define NEW_MISTRAL(gap)                                                      \
    EACH(BY_ROLE("'[SYSTEM_PROMPT]" gap "' + m.content + '[/SYSTEM_PROMPT]'", \
                 "'[INST]" gap "' + m.content + '[/INST]'", "'" gap "' + m.content + '</s>'"))

/* A file may name a template that is built into llama.cpp. The converter does so for Mistral's. */
static const struct {
    const char *name, *jinja;
} built_in[] = {
    {"mistral-v1", OLD_MISTRAL(" ", " ", "m.content")},
    {"mistral-v3", OLD_MISTRAL("", " ", "m.content | trim")},
    {"mistral-v3-tekken", OLD_MISTRAL("", "", "m.content")},
    {"mistral-v7", NEW_MISTRAL(" ")},
    {"mistral-v7-tekken", NEW_MISTRAL("")},
    {"chatml", HEADED("<|im_start|>", "\\n", "m.content", "<|im_end|>\\n")},
    {"llama3",
     HEADED("<|start_header_id|>", "<|end_header_id|>\\n\\n", "m.content | trim", "<|eot_id|>")},
    {"phi3", HEADED("<|", "|>\\n", "m.content", "<|end|>\\n")},
    {"phi4", HEADED("<|im_start|>", "<|im_sep|>", "m.content", "<|im_end|>")},
};

/* NULL if the text is neither Jinja nor a known name. */
static char *as_jinja(const struct qfs_vocabulary *vocabulary, const char *text)
{
    if (strstr(text, "{{") || strstr(text, "{%"))
        return g_strdup(text);

    /* llama.cpp adds the first token to what a template gives, and transformers does not. */
    const char *start = vocabulary->adds_bos ? "{{ bos_token }}" : "";

    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) {
        if (g_str_equal(built_in[i].name, text))
            return g_strconcat(start, built_in[i].jinja, NULL);
    }
    return NULL;
}

static bool add_template(cJSON *templates, const struct qfs_vocabulary *vocabulary, const char *key,
                         size_t *size, GError **error)
{
    g_autofree char *text = qfs_gguf_text(vocabulary->container, key, error);
    const char *suffix = key + strlen(QFS_TEMPLATE_KEY);

    if (!text)
        return false;
    *size += strlen(text);
    if (*size > QFS_GGUF_TEXT_BYTES_MAX)
        return qfs_fail(error, "the templates are longer in all than the limit of %d bytes",
                        QFS_GGUF_TEXT_BYTES_MAX);

    g_autofree char *jinja = as_jinja(vocabulary, text);

    if (!jinja)
        return qfs_fail(error, "its \"%.200s\" is neither Jinja nor a name that qfs knows", key);

    cJSON *entry = cJSON_CreateObject();

    qfs_json_add_text(entry, "name", *suffix ? suffix + 1 : "default");
    qfs_json_add_text(entry, "template", jinja);
    cJSON_AddItemToArray(templates, entry);
    return true;
}

bool qfs_templates_add(cJSON *config, struct qfs_model *model,
                       const struct qfs_vocabulary *vocabulary, GError **error)
{
    g_autoptr(GList) keys = qfs_gguf_keys(vocabulary->container);
    g_autoptr(cJSON) templates = cJSON_CreateArray();
    size_t size = 0;

    for (const GList *key = keys; key; key = key->next) {
        g_autoptr(GError) failure = NULL;
        bool is_template = g_str_equal(key->data, QFS_TEMPLATE_KEY) ||
                           g_str_has_prefix(key->data, QFS_TEMPLATE_KEY ".");

        if (is_template && !add_template(templates, vocabulary, key->data, &size, &failure) &&
            !qfs_model_excuse(model, "a chat template is left out", failure, error))
            return false;
    }

    cJSON *first = templates->child;

    if (first && !first->next && g_str_equal(qfs_json_get(first, "name")->valuestring, "default"))
        cJSON_AddItemToObject(config, "chat_template",
                              cJSON_DetachItemFromObject(first, "template"));
    else if (first)
        cJSON_AddItemToObject(config, "chat_template", g_steal_pointer(&templates));
    return true;
}

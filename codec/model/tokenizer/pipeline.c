#include "codec/model/tokenizer/pipeline.h"

#include "codec/base/parse_budget.h"
#include "codec/base/text.h"
#include "codec/model/tokenizer/merges.h"
#include "codec/model/tokenizer/preparation.h"

#include <stdio.h>
#include <string.h>

static void append_token(GString *json, const struct qfs_token *token)
{
    qfs_parse_budget_add(2 * token->text->len);
    qfs_text_append_json_len(json, token->text->str, token->text->len);
}

cJSON *qfs_token_json(const struct qfs_token *token)
{
    if (!token)
        return cJSON_CreateNull();

    g_autoptr(GString) json = g_string_new(NULL);

    append_token(json, token);
    return cJSON_CreateRaw(json->str);
}

static cJSON *step_new(const char *type)
{
    cJSON *step = cJSON_CreateObject();

    cJSON_AddStringToObject(step, "type", type);
    return step;
}

static cJSON *add_step(cJSON *steps, const char *type)
{
    cJSON *step = step_new(type);

    cJSON_AddItemToArray(steps, step);
    return step;
}

/* Makes `stage` a sequence, and returns its list of steps. */
static cJSON *add_sequence(cJSON *root, const char *stage, const char *list)
{
    cJSON *sequence = step_new("Sequence");

    cJSON_AddItemToObject(root, stage, sequence);
    return cJSON_AddArrayToObject(sequence, list);
}

/* `kind` is "String" or "Regex". */
static void add_replace(cJSON *steps, const char *kind, const char *from, const char *to)
{
    cJSON *step = add_step(steps, "Replace");

    cJSON_AddStringToObject(cJSON_AddObjectToObject(step, "pattern"), kind, from);
    cJSON_AddStringToObject(step, "content", to);
}

/* Returns the list of steps. */
static cJSON *add_normalizers(cJSON *root, const struct qfs_preparation *preparation)
{
    cJSON *steps = add_sequence(root, "normalizer", "normalizers");

    if (preparation->strips_accents) {
        add_step(steps, "NFD");
        add_step(steps, "StripAccents");
    }
    if (preparation->composes)
        add_step(steps, "NFC");
    if (preparation->lowercases)
        add_step(steps, "Lowercase");
    if (preparation->collapses_spaces) {
        add_replace(steps, "Regex", " {2,}", " ");
        add_replace(steps, "Regex", "\\A | \\z", "");
    }
    return steps;
}

static cJSON *metaspace_step(enum qfs_prefix prefix)
{
    if (prefix != QFS_PREFIX_FIRST && prefix != QFS_PREFIX_ALWAYS)
        return cJSON_CreateNull();

    cJSON *step = step_new("Metaspace");

    cJSON_AddStringToObject(step, "replacement", QFS_SPACE_MARK);
    cJSON_AddStringToObject(step, "prepend_scheme",
                            prefix == QFS_PREFIX_FIRST ? "first" : "always");
    cJSON_AddFalseToObject(step, "split");
    return step;
}

static void add_sentencepiece_stages(cJSON *root, cJSON *normalizers, enum qfs_prefix prefix)
{
    cJSON *decoders = add_sequence(root, "decoder", "decoders");

    cJSON_AddItemToObject(root, "pre_tokenizer", metaspace_step(prefix));
    if (prefix == QFS_PREFIX_EXTRA)
        cJSON_AddStringToObject(add_step(normalizers, "Prepend"), "prepend", QFS_SPACE_MARK);
    add_replace(normalizers, "String", " ", QFS_SPACE_MARK);
    add_replace(decoders, "String", QFS_SPACE_MARK, " ");
    add_step(decoders, "ByteFallback");
    add_step(decoders, "Fuse");
    if (prefix != QFS_PREFIX_NEVER) {
        cJSON *strip = add_step(decoders, "Strip");

        cJSON_AddStringToObject(strip, "content", " ");
        cJSON_AddNumberToObject(strip, "start", 1);
        cJSON_AddNumberToObject(strip, "stop", 0);
    }
}

static cJSON *byte_level_step(void)
{
    cJSON *step = step_new("ByteLevel");

    cJSON_AddFalseToObject(step, "add_prefix_space");
    cJSON_AddFalseToObject(step, "trim_offsets");
    cJSON_AddFalseToObject(step, "use_regex");
    return step;
}

static void add_byte_level_stages(cJSON *root, const struct qfs_dialect *dialect)
{
    cJSON *steps = add_sequence(root, "pre_tokenizer", "pretokenizers");

    for (const char *const *pattern = dialect->splits; *pattern; pattern++) {
        cJSON *split = add_step(steps, "Split");

        cJSON_AddStringToObject(cJSON_AddObjectToObject(split, "pattern"), "Regex", *pattern);
        cJSON_AddStringToObject(split, "behavior", "Isolated");
        cJSON_AddFalseToObject(split, "invert");
    }
    cJSON_AddItemToArray(steps, byte_level_step());
    cJSON_AddItemToObject(root, "decoder", byte_level_step());
}

static void add_slot(cJSON *form, const char *kind, const char *name, int text)
{
    cJSON *slot = cJSON_CreateObject();
    cJSON *content = cJSON_AddObjectToObject(slot, kind);

    cJSON_AddStringToObject(content, "id", name);
    cJSON_AddNumberToObject(content, "type_id", text);
    cJSON_AddItemToArray(form, slot);
}

static void add_form(cJSON *form, const struct qfs_vocabulary *vocabulary, int texts)
{
    for (int text = 0; text < texts; text++) {
        if (text > 0 && vocabulary->adds_separator)
            add_slot(form, "SpecialToken", "sep", text);
        else if (vocabulary->adds_bos)
            add_slot(form, "SpecialToken", "bos", text);
        add_slot(form, "Sequence", text == 0 ? "A" : "B", text);
        if (vocabulary->adds_eos)
            add_slot(form, "SpecialToken", "eos", text);
    }
}

static void define_slot(cJSON *definitions, const char *name, const struct qfs_token *token)
{
    cJSON *definition = cJSON_AddObjectToObject(definitions, name);

    cJSON_AddStringToObject(definition, "id", name);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(definition, "ids"), cJSON_CreateNumber(token->id));
    cJSON_AddItemToArray(cJSON_AddArrayToObject(definition, "tokens"), qfs_token_json(token));
}

static cJSON *post_processor(const struct qfs_vocabulary *vocabulary)
{
    cJSON *step = step_new("TemplateProcessing");
    cJSON *definitions = cJSON_AddObjectToObject(step, "special_tokens");

    add_form(cJSON_AddArrayToObject(step, "single"), vocabulary, 1);
    add_form(cJSON_AddArrayToObject(step, "pair"), vocabulary, 2);
    if (vocabulary->adds_bos)
        define_slot(definitions, "bos", vocabulary->bos);
    if (vocabulary->adds_eos)
        define_slot(definitions, "eos", vocabulary->eos);
    if (vocabulary->adds_separator)
        define_slot(definitions, "sep", vocabulary->separator);
    return step;
}

static cJSON *stages(const struct qfs_vocabulary *vocabulary,
                     const struct qfs_preparation *preparation)
{
    cJSON *root = cJSON_CreateObject();

    cJSON_AddStringToObject(root, "version", "1.0");

    cJSON *normalizers = add_normalizers(root, preparation);

    if (vocabulary->dialect->is_sentencepiece)
        add_sentencepiece_stages(root, normalizers, preparation->prefix);
    else
        add_byte_level_stages(root, vocabulary->dialect);
    cJSON_AddItemToObject(root, "post_processor", post_processor(vocabulary));
    return root;
}

static cJSON *model_settings(const struct qfs_vocabulary *vocabulary)
{
    bool is_sentencepiece = vocabulary->dialect->is_sentencepiece;
    cJSON *model = step_new("BPE");

    cJSON_AddItemToObject(model, "unk_token",
                          qfs_token_json(is_sentencepiece ? vocabulary->unknown : NULL));
    cJSON_AddBoolToObject(model, "fuse_unk", is_sentencepiece);
    cJSON_AddBoolToObject(model, "byte_fallback", is_sentencepiece);
    cJSON_AddBoolToObject(model, "ignore_merges", vocabulary->dialect->whole_words);
    return model;
}

/*
 * Prints an object but for its closing brace, and frees it. The long lists that follow are written
 * as text, since cJSON would take a hundred bytes for each value.
 */
static void open_object(GString *json, cJSON *object)
{
    g_autofree char *text = cJSON_PrintUnformatted(object);

    g_string_append_len(json, text, (gssize)strlen(text) - 1);
    cJSON_Delete(object);
}

/* Escapes and merges can make the text many times the size of the vocabulary. */
static bool has_room(const GString *json)
{
    return json->len <= QFS_SIDE_FILE_BYTES_MAX;
}

/* No string has a line break in it, so this is found only where it was put. */
static const char after_added_tokens[] = "],\n\"model\":";

static void begin_line(GString *json)
{
    g_string_append(json, strchr("[{", json->str[json->len - 1]) ? "\n" : ",\n");
}

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void append_added_tokens(GString *json, const struct qfs_vocabulary *vocabulary,
                                enum qfs_prefix prefix)
{
    /*
     * A piece with a space mark is found only in normalized text; but a prefix would join it too.
     */
    bool may_normalize = vocabulary->dialect->is_sentencepiece && prefix != QFS_PREFIX_EXTRA;

    for (uint32_t id = 0; id < vocabulary->count && has_room(json); id++) {
        const struct qfs_token *token = &vocabulary->tokens[id];
        bool is_special = token->type != QFS_TOKEN_USER_DEFINED;

        if (!qfs_token_is_added(token))
            continue;
        begin_line(json);
        g_string_append_printf(json, "{\"id\":%u,\"content\":", id);
        append_token(json, token);
        g_string_append_printf(
            json,
            ",\"single_word\":false,\"lstrip\":false,\"rstrip\":%s,\"normalized\":%s,"
            "\"special\":%s}",
            boolean(token->strips_right),
            boolean(may_normalize && !is_special && strstr(token->text->str, QFS_SPACE_MARK)),
            boolean(is_special));
    }
}

/* Added tokens are listed here too: the library numbers them anew otherwise. */
static void append_vocabulary(GString *json, const struct qfs_vocabulary *vocabulary,
                              uint32_t count)
{
    for (uint32_t id = 0; id < count && has_room(json); id++) {
        char number[16];

        begin_line(json);
        append_token(json, &vocabulary->tokens[id]);
        g_string_append_len(json, number, snprintf(number, sizeof number, ":%u", id));
    }
}

static void append_merges(GString *json, const GArray *merges)
{
    for (guint i = 0; i < merges->len && has_room(json); i++) {
        const struct qfs_merge *merge = &g_array_index(merges, struct qfs_merge, i);

        begin_line(json);
        append_token(g_string_append_c(json, '['), merge->left);
        append_token(g_string_append_c(json, ','), merge->right);
        g_string_append_c(json, ']');
    }
}

/* The converter pads a vocabulary to the rows of the embedding. */
static uint32_t count_unpadded(const struct qfs_vocabulary *vocabulary)
{
    uint32_t count = vocabulary->count;

    while (count > 0 && vocabulary->tokens[count - 1].type == QFS_TOKEN_UNUSED)
        count--;
    return count;
}

GString *qfs_pipeline_print(const struct qfs_vocabulary *vocabulary, GError **error)
{
    struct qfs_preparation preparation;
    g_autoptr(GArray) merges = qfs_preparation_read(&preparation, vocabulary, error)
                                   ? qfs_merges_of(vocabulary, error)
                                   : NULL;

    if (!merges)
        return NULL;

    g_autoptr(GString) json = g_string_new(NULL);

    open_object(json, stages(vocabulary, &preparation));
    append_added_tokens(g_string_append(json, ",\n\"added_tokens\":["), vocabulary,
                        preparation.prefix);
    open_object(g_string_append(json, after_added_tokens), model_settings(vocabulary));
    append_vocabulary(g_string_append(json, ",\n\"vocab\":{"), vocabulary,
                      count_unpadded(vocabulary));
    append_merges(g_string_append(json, "},\n\"merges\":["), merges);
    if (!has_room(g_string_append(json, "]}}\n")))
        return qfs_null(qfs_fail(error, "it would be larger than the limit of %d bytes",
                                 QFS_SIDE_FILE_BYTES_MAX));
    return g_steal_pointer(&json);
}

cJSON *qfs_pipeline_added_tokens(GBytes *printed)
{
    const char *text = g_bytes_get_data(printed, NULL);
    const char *end = strstr(text, after_added_tokens);
    g_autoptr(GString) head = g_string_append(g_string_new_len(text, end ? end - text : 0), "]}");
    g_autoptr(cJSON) json = qfs_json_parse(head->str, head->len, NULL);

    return cJSON_DetachItemFromObjectCaseSensitive(json, "added_tokens");
}

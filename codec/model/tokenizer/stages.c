#include "codec/model/tokenizer/stages.h"

#include "codec/model/tokenizer/spelling.h"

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

    if (preparation->character_map)
        cJSON_AddStringToObject(add_step(steps, "Precompiled"), "precompiled_charsmap",
                                preparation->character_map);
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

static cJSON *metaspace_step(enum qfs_prefix prefix, bool splits)
{
    if (prefix != QFS_PREFIX_FIRST && prefix != QFS_PREFIX_ALWAYS)
        return cJSON_CreateNull();

    cJSON *step = step_new("Metaspace");

    cJSON_AddStringToObject(step, "replacement", QFS_SPACE_MARK);
    cJSON_AddStringToObject(step, "prepend_scheme",
                            prefix == QFS_PREFIX_FIRST ? "first" : "always");
    cJSON_AddBoolToObject(step, "split", splits);
    return step;
}

static void add_mark_decoders(cJSON *root, enum qfs_prefix prefix)
{
    cJSON *decoders = add_sequence(root, "decoder", "decoders");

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

static void add_mark_stages(cJSON *root, const struct qfs_preparation *preparation)
{
    cJSON *normalizers = add_normalizers(root, preparation);

    cJSON_AddItemToObject(root, "pre_tokenizer", metaspace_step(preparation->prefix, false));
    if (preparation->prefix == QFS_PREFIX_EXTRA)
        cJSON_AddStringToObject(add_step(normalizers, "Prepend"), "prepend", QFS_SPACE_MARK);
    add_replace(normalizers, "String", " ", QFS_SPACE_MARK);
    add_mark_decoders(root, preparation->prefix);
}

/*
 * T5 and XLM-RoBERTa. Their map makes a space of all white space, so each word has one mark, and
 * transformers takes the words one by one.
 */
static bool marks_each_word(const struct qfs_preparation *preparation)
{
    return preparation->character_map && preparation->collapses_spaces &&
           preparation->prefix == QFS_PREFIX_EXTRA;
}

static void add_marked_word_stages(cJSON *root, struct qfs_preparation preparation)
{
    cJSON *steps = add_sequence(root, "pre_tokenizer", "pretokenizers");

    preparation.collapses_spaces = false;
    add_normalizers(root, &preparation);
    add_step(steps, "WhitespaceSplit");
    cJSON_AddItemToArray(steps, metaspace_step(QFS_PREFIX_ALWAYS, true));
    add_mark_decoders(root, preparation.prefix);
}

static void add_wordpiece_stages(cJSON *root, const struct qfs_preparation *preparation)
{
    cJSON *normalizer = step_new("BertNormalizer");
    cJSON *decoder = step_new("WordPiece");

    cJSON_AddTrueToObject(normalizer, "clean_text");
    cJSON_AddTrueToObject(normalizer, "handle_chinese_chars");
    cJSON_AddBoolToObject(normalizer, "strip_accents", preparation->strips_accents);
    cJSON_AddBoolToObject(normalizer, "lowercase", preparation->lowercases);
    cJSON_AddItemToArray(
        add_normalizers(root, &(struct qfs_preparation){.composes = preparation->composes}),
        normalizer);
    cJSON_AddItemToObject(root, "pre_tokenizer", step_new("BertPreTokenizer"));
    cJSON_AddStringToObject(decoder, "prefix", QFS_CONTINUATION);
    cJSON_AddTrueToObject(decoder, "cleanup");
    cJSON_AddItemToObject(root, "decoder", decoder);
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

static void add_slot(cJSON *form, const char *kind, const char *name, int type)
{
    cJSON *slot = cJSON_CreateObject();
    cJSON *content = cJSON_AddObjectToObject(slot, kind);

    cJSON_AddStringToObject(content, "id", name);
    cJSON_AddNumberToObject(content, "type_id", type);
    cJSON_AddItemToArray(form, slot);
}

static void add_form(cJSON *form, const struct qfs_vocabulary *vocabulary, int texts)
{
    for (int text = 0; text < texts; text++) {
        int type = vocabulary->types_texts ? text : 0;
        bool is_bare = text > 0 && vocabulary->dialect->bare_pairs;

        if (text > 0 && !is_bare && vocabulary->adds_separator)
            add_slot(form, "SpecialToken", "sep", type);
        else if (!is_bare && vocabulary->adds_bos)
            add_slot(form, "SpecialToken", "bos", type);
        add_slot(form, "Sequence", text == 0 ? "A" : "B", type);
        if (vocabulary->adds_eos)
            add_slot(form, "SpecialToken", "eos", type);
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

cJSON *qfs_stages_around_model(const struct qfs_vocabulary *vocabulary,
                               const struct qfs_preparation *preparation)
{
    cJSON *root = cJSON_CreateObject();

    cJSON_AddStringToObject(root, "version", "1.0");
    switch (vocabulary->dialect->kind) {
    case QFS_BYTE_LEVEL:
        add_normalizers(root, preparation);
        add_byte_level_stages(root, vocabulary->dialect);
        break;
    case QFS_WORD_BPE:
        add_normalizers(root, preparation);
        cJSON_AddItemToObject(root, "pre_tokenizer", step_new("Whitespace"));
        break;
    case QFS_WORDPIECE:
        add_wordpiece_stages(root, preparation);
        break;
    case QFS_SENTENCEPIECE:
    case QFS_MARKED_BPE:
    case QFS_UNIGRAM:
        if (marks_each_word(preparation))
            add_marked_word_stages(root, *preparation);
        else
            add_mark_stages(root, preparation);
        break;
    }
    cJSON_AddItemToObject(root, "post_processor", post_processor(vocabulary));
    return root;
}

static cJSON *bpe_model(const struct qfs_vocabulary *vocabulary)
{
    const struct qfs_dialect *dialect = vocabulary->dialect;
    cJSON *model = step_new("BPE");

    cJSON_AddItemToObject(
        model, "unk_token",
        qfs_token_json(dialect->kind == QFS_BYTE_LEVEL ? NULL : vocabulary->unknown));
    cJSON_AddBoolToObject(model, "fuse_unk", qfs_dialect_marks_spaces(dialect));
    cJSON_AddBoolToObject(model, "byte_fallback", qfs_dialect_marks_spaces(dialect));
    cJSON_AddBoolToObject(model, "ignore_merges", dialect->whole_words);
    return model;
}

static cJSON *unigram_model(const struct qfs_vocabulary *vocabulary)
{
    cJSON *model = step_new("Unigram");

    cJSON_AddNumberToObject(model, "unk_id", vocabulary->unknown->id);
    cJSON_AddBoolToObject(model, "byte_fallback", qfs_vocabulary_has(vocabulary, "<0xFF>"));
    return model;
}

static cJSON *wordpiece_model(const struct qfs_vocabulary *vocabulary)
{
    cJSON *model = step_new("WordPiece");

    cJSON_AddItemToObject(model, "unk_token", qfs_token_json(vocabulary->unknown));
    cJSON_AddStringToObject(model, "continuing_subword_prefix", QFS_CONTINUATION);
    cJSON_AddNumberToObject(model, "max_input_chars_per_word", 100);
    return model;
}

cJSON *qfs_stages_model(const struct qfs_vocabulary *vocabulary)
{
    if (qfs_vocabulary_is(vocabulary, QFS_UNIGRAM))
        return unigram_model(vocabulary);
    return qfs_vocabulary_is(vocabulary, QFS_WORDPIECE) ? wordpiece_model(vocabulary)
                                                        : bpe_model(vocabulary);
}

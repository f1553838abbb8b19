/* The formats from before tokenizer.json, which leave the steps to a class of transformers. */
#include "codec/base/text.h"
#include "codec/model/tokenizer/sentencepiece.h"
#include "codec/model/tokenizer/write/added.h"
#include "codec/model/tokenizer/write/read.h"

#include <math.h>
#include <string.h>

enum {
    FAIRSEQ_SPECIALS = 4,
    T5_SENTINELS = 100,
};

/* Whether the tokenizer's class, or without one the model's type, is one of these in lower case. */
static bool is_of(const struct qfs_original *original, const char *const *globs)
{
    const char *name = qfs_json_string(qfs_original_setting(original, "tokenizer_class"));

    if (!name)
        name = qfs_json_string(qfs_json_get(original->config, "model_type"));

    g_autofree char *lower = g_ascii_strdown(name ? name : "", -1);

    return qfs_text_matches(lower, globs);
}

static bool fail_class(const char *name, GError **error)
{
    return qfs_fail(error, "it has no tokenizer.json, and qfs does not know how its %s is used",
                    name);
}

/* The token that the settings have for a role, or else the class's own. */
static struct qfs_entry *special(struct qfs_original *original, const char *key, const char *usual)
{
    const cJSON *named = qfs_original_setting(original, key);

    return qfs_added_make_special(named ? qfs_original_named(original, named)
                                        : qfs_original_find(original, usual));
}

static void frame_as_settings_say(struct qfs_original *original, bool usually_begins)
{
    if (qfs_original_flag(original, "add_bos_token", usually_begins))
        original->frame.first = special(original, "bos_token", "<s>");
    if (qfs_original_flag(original, "add_eos_token", false))
        original->frame.last = special(original, "eos_token", "</s>");
}

static void frame_as_roberta(struct qfs_original *original)
{
    original->frame.first = special(original, "cls_token", "<s>");
    original->frame.last = original->frame.between = special(original, "sep_token", "</s>");
    original->unknown = special(original, "unk_token", "<unk>");
    special(original, "pad_token", "<pad>");
    special(original, "mask_token", "<mask>");
}

/* Ends the next line in place and gives it, or NULL after the last. */
static char *take_line(char **rest)
{
    return *rest && **rest ? strsep(rest, "\n") : NULL;
}

static bool read_merges_txt(struct qfs_original *original, GError **error)
{
    if (!qfs_documents_text(original->documents, "merges.txt"))
        return qfs_fail(error, "its vocab.json comes without a merges.txt");

    g_autoptr(GString) text = qfs_original_text(original, "merges.txt", error);
    char *rest = text ? text->str : NULL;

    for (const char *line; (line = take_line(&rest));) {
        if (*line && !g_str_has_prefix(line, "#version") &&
            !qfs_original_add_merge(original, line, error))
            return false;
    }
    return text != NULL;
}

bool qfs_read_vocab_json(struct qfs_original *original, const char *name, GError **error)
{
    static const char *const qwen[] = {"qwen2*", "qwen3", "qwen3_moe", NULL};
    static const char *const roberta[] = {"roberta*", NULL};
    static const char *const gpt2[] = {"gpt2*", "codegen*", NULL};
    bool is_qwen = is_of(original, qwen);

    if (!(is_qwen || is_of(original, roberta) || is_of(original, gpt2)) ||
        qfs_original_flag(original, "add_prefix_space", false))
        return fail_class(name, error);
    original->algorithm = QFS_BY_MERGES;
    original->steps.taken = QFS_STEP_BYTES | (is_qwen ? QFS_STEP_COMPOSE : 0);
    qfs_steps_add_split(&original->steps,
                        qfs_dialect_named(is_qwen ? "qwen2" : "gpt-2")->splits[0]);

    g_autoptr(cJSON) ids = qfs_original_parse(original, name, error);

    if (!ids || !qfs_original_put_all(original, ids, error) || !read_merges_txt(original, error) ||
        !qfs_added_read(original, NULL, error))
        return false;
    special(original, "eos_token", "<|endoftext|>");
    if (is_of(original, roberta))
        frame_as_roberta(original);
    else
        frame_as_settings_say(original, false);
    return true;
}

bool qfs_read_vocab_txt(struct qfs_original *original, const char *name, GError **error)
{
    static const char *const bert[] = {
        "bert", "berttokenizer*", "distilbert*", "electra*", "nomic_bert", NULL,
    };
    bool lowercases = qfs_original_flag(original, "do_lower_case", true);

    if (!is_of(original, bert) || !qfs_original_flag(original, "tokenize_chinese_chars", true))
        return fail_class(name, error);
    original->algorithm = QFS_BY_WORDPIECE;
    original->steps.taken =
        QFS_STEP_BERT_CLEAN | QFS_STEP_BERT_WORDS | (lowercases ? QFS_STEP_LOWER_CASE : 0) |
        (qfs_original_flag(original, "strip_accents", lowercases) ? QFS_STEP_STRIP_ACCENTS : 0);

    g_autoptr(GString) text = qfs_original_text(original, name, error);
    char *rest = text ? text->str : NULL;
    uint64_t id = 0;

    for (const char *line; (line = take_line(&rest));) {
        if (!qfs_original_put(original, id++, (struct qfs_entry){line, 0, QFS_TOKEN_NORMAL}, error))
            return false;
    }
    if (!text || !qfs_added_read(original, NULL, error))
        return false;
    original->frame.first = special(original, "cls_token", "[CLS]");
    original->frame.last = special(original, "sep_token", "[SEP]");
    original->unknown = special(original, "unk_token", "[UNK]");
    special(original, "pad_token", "[PAD]");
    special(original, "mask_token", "[MASK]");
    return true;
}

struct reading {
    struct qfs_original *original;
    uint64_t id; /* of the next piece */
};

static bool put_piece(void *context, const struct qfs_piece *piece, GError **error)
{
    struct reading *reading = context;
    uint64_t id = reading->id++;
    g_autofree char *text = g_strndup(piece->text, piece->size);

    if (!isfinite(piece->score) || piece->type < QFS_TOKEN_NORMAL || piece->type > QFS_TOKEN_BYTE)
        return qfs_fail(error, "one of its tokens is malformed");

    /* This also refuses a NUL. */
    bool is_text = g_utf8_validate_len(piece->text, piece->size, NULL);
    struct qfs_entry entry = {is_text ? text : "", piece->score, (enum qfs_token_type)piece->type};

    if (!qfs_original_put(reading->original, id, entry, error))
        return false;
    if (entry.type == QFS_TOKEN_UNKNOWN)
        reading->original->unknown = &reading->original->entries[id];
    return true;
}

/* An embedding may end before the tokens that a class adds. */
static bool put_special(struct qfs_original *original, uint64_t id, const char *text,
                        GError **error)
{
    return id >= original->count ||
           qfs_original_put(original, id, (struct qfs_entry){text, 0, QFS_TOKEN_CONTROL}, error);
}

/* fairseq has four tokens of its own in place of SentencePiece's first three, and a last one. */
static bool put_fairseq_specials(struct qfs_original *original, uint64_t end, GError **error)
{
    static const char *const first[FAIRSEQ_SPECIALS] = {"<s>", "<pad>", "</s>", "<unk>"};

    for (uint64_t id = 0; id < FAIRSEQ_SPECIALS; id++) {
        if (!put_special(original, id, first[id], error))
            return false;
    }
    return put_special(original, end, "<mask>", error);
}

static bool put_sentinels(struct qfs_original *original, uint64_t end, GError **error)
{
    uint64_t count = T5_SENTINELS;
    const cJSON *extra = qfs_original_setting(original, "extra_ids");

    if ((extra && !qfs_json_count(extra, &count)) || qfs_original_find(original, "<extra_id_0>"))
        return true;
    for (uint64_t i = 0; i < count && end + i < original->count; i++) {
        g_autofree char *text = g_strdup_printf("<extra_id_%" G_GUINT64_FORMAT ">", count - 1 - i);

        if (!put_special(original, end + i, text, error))
            return false;
    }
    return true;
}

static void take_steps(struct qfs_original *original, const struct qfs_sentencepiece *model)
{
    struct qfs_steps *steps = &original->steps;

    original->algorithm = model->is_bpe ? QFS_BY_SCORES : QFS_BY_UNIGRAM;
    steps->taken = QFS_STEP_MARK_SPACES | (model->collapses_spaces ? QFS_STEP_COLLAPSE_SPACES : 0);
    qfs_steps_set_map(steps, g_bytes_new(model->map, model->map_size));
    if (qfs_original_flag(original, "add_prefix_space", model->adds_space))
        steps->prefix = !model->is_bpe || qfs_original_flag(original, "legacy", true)
                            ? QFS_PREFIX_EXTRA
                            : QFS_PREFIX_FIRST;
}

/* The result is a view of a document. */
static GString bytes_of(const struct qfs_original *original, const char *name)
{
    GBytes *bytes = qfs_documents_text(original->documents, name);

    return (GString){(char *)g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

bool qfs_read_sentencepiece(struct qfs_original *original, const char *name, GError **error)
{
    static const char *const fairseq[] = {"xlm*roberta*", NULL};
    static const char *const t5[] = {"t5*", "mt5*", "umt5*", NULL};
    bool is_fairseq = is_of(original, fairseq);
    bool is_t5 = is_of(original, t5);
    GString bytes = bytes_of(original, name);
    struct reading reading = {original, is_fairseq};
    struct qfs_sentencepiece model;

    if (!qfs_sentencepiece_options(&bytes, &model))
        return qfs_fail(error, "its %s is not a whole SentencePiece model", name);
    if (model.is_unusual || model.is_bpe == (is_fairseq || is_t5))
        return fail_class(name, error);
    take_steps(original, &model);
    if (!qfs_sentencepiece_walk(&bytes, put_piece, &reading, error) ||
        (is_fairseq && !put_fairseq_specials(original, reading.id, error)) ||
        (is_t5 && !put_sentinels(original, reading.id, error)) ||
        !qfs_added_read(original, NULL, error))
        return false;
    if (is_fairseq)
        frame_as_roberta(original);
    else if (is_t5)
        original->frame.last = special(original, "eos_token", "</s>");
    else
        frame_as_settings_say(original, true);
    return true;
}

/* Publishers rename control tokens in tokenizer.json alone. */
static bool take_score(void *context, const struct qfs_piece *piece, GError **error)
{
    struct reading *reading = context;
    struct qfs_entry *entry =
        reading->id < reading->original->count ? &reading->original->entries[reading->id++] : NULL;

    if (!entry || !isfinite(piece->score) ||
        (entry->type == QFS_TOKEN_NORMAL && (strlen(entry->text) != piece->size ||
                                             memcmp(entry->text, piece->text, piece->size) != 0)))
        return qfs_fail(error, "it is another tokenizer's");
    entry->score = piece->score;
    return true;
}

bool qfs_read_scores(struct qfs_original *original)
{
    struct reading reading = {original, 0};

    if (!qfs_documents_text(original->documents, "tokenizer.model"))
        return false;

    GString bytes = bytes_of(original, "tokenizer.model");

    if (!qfs_sentencepiece_walk(&bytes, take_score, &reading, NULL))
        return false;
    for (uint64_t id = reading.id; id < original->count; id++) {
        if (original->entries[id].type == QFS_TOKEN_NORMAL)
            return false;
    }
    return true;
}

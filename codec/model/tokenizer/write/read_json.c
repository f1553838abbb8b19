#include "codec/model/tokenizer/write/added.h"
#include "codec/model/tokenizer/write/read.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool has_text(const cJSON *object, const char *key)
{
    const char *text = qfs_json_string(qfs_json_get(object, key));

    return text && *text;
}

static bool says(const cJSON *object, const char *key, const char *value)
{
    return g_strcmp0(qfs_json_string(qfs_json_get(object, key)), value) == 0;
}

static bool fail_option(const char *option, GError **error)
{
    return qfs_fail(error, "its tokenizer has a \"%s\" that llama.cpp cannot follow", option);
}

static bool read_merges(struct qfs_original *original, const cJSON *merges, GError **error)
{
    g_autoptr(GString) pair = g_string_new(NULL);
    const cJSON *merge;

    cJSON_ArrayForEach(merge, merges)
    {
        const char *text = qfs_json_string(merge);
        const char *left = qfs_json_string(merge->child);
        const char *right = left ? qfs_json_string(merge->child->next) : NULL;

        /* No model sees a space, so such a merge never applies. */
        if (right && (strchr(left, ' ') || strchr(right, ' ')))
            continue;
        if (right) {
            g_string_append_c(g_string_assign(pair, left), ' ');
            text = g_string_append(pair, right)->str;
        }
        if (!qfs_original_add_merge(original, text ? text : "", error))
            return false;
    }
    return true;
}

static bool read_bpe(struct qfs_original *original, const cJSON *model, GError **error)
{
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};

    for (size_t i = 0; i < G_N_ELEMENTS(affixes); i++) {
        if (has_text(model, affixes[i]))
            return fail_option(affixes[i], error);
    }
    if ((original->steps.taken & QFS_STEP_MARK_SPACES) &&
        !cJSON_IsTrue(qfs_json_get(model, "byte_fallback")))
        return fail_option("byte_fallback", error);
    original->algorithm = QFS_BY_MERGES;
    original->whole_words = cJSON_IsTrue(qfs_json_get(model, "ignore_merges"));
    return qfs_original_put_all(original, qfs_json_get(model, "vocab"), error) &&
           read_merges(original, qfs_json_get(model, "merges"), error);
}

static bool read_wordpiece(struct qfs_original *original, const cJSON *model, GError **error)
{
    if (!says(model, "continuing_subword_prefix", "##"))
        return fail_option("continuing_subword_prefix", error);
    original->algorithm = QFS_BY_WORDPIECE;
    return qfs_original_put_all(original, qfs_json_get(model, "vocab"), error);
}

static bool read_unigram(struct qfs_original *original, const cJSON *model, GError **error)
{
    const cJSON *piece;
    uint64_t id = 0;

    if (cJSON_IsTrue(qfs_json_get(model, "byte_fallback")))
        return fail_option("byte_fallback", error);
    original->algorithm = QFS_BY_UNIGRAM;
    cJSON_ArrayForEach(piece, qfs_json_get(model, "vocab"))
    {
        const char *text = qfs_json_string(piece->child);
        double score;

        if (!text || !qfs_json_number(piece->child->next, &score) || !(fabs(score) <= FLT_MAX))
            return qfs_fail(error, "one of its tokens is malformed");
        if (!qfs_original_put(original, id++,
                              (struct qfs_entry){text, (float)score, QFS_TOKEN_NORMAL}, error))
            return false;
    }
    original->unknown = qfs_original_at(original, qfs_json_get(model, "unk_id"));
    return true;
}

/* Older files do not name the model's type. */
static bool read_model(struct qfs_original *original, const cJSON *model, GError **error)
{
    const char *type = qfs_json_string(qfs_json_get(model, "type"));

    if (type ? g_str_equal(type, "BPE") : qfs_json_get(model, "merges") != NULL)
        return read_bpe(original, model, error);
    if (type ? g_str_equal(type, "Unigram") : cJSON_IsArray(qfs_json_get(model, "vocab")))
        return read_unigram(original, model, error);
    if (type ? g_str_equal(type, "WordPiece") : has_text(model, "continuing_subword_prefix"))
        return read_wordpiece(original, model, error);
    return qfs_fail(error, "its tokenizer is of a kind that llama.cpp does not have");
}

static bool fail_frame(GError **error)
{
    return qfs_fail(error, "its tokenizer puts tokens around a text that llama.cpp cannot add");
}

/* NULL unless the slot of a template stands for one token. */
static const struct qfs_entry *entry_of_slot(const struct qfs_original *original,
                                             const cJSON *processor, const cJSON *slot)
{
    const char *name = qfs_json_string(qfs_json_get(qfs_json_get(slot, "SpecialToken"), "id"));
    const cJSON *token =
        name ? qfs_json_get(qfs_json_get(processor, "special_tokens"), name) : NULL;
    const cJSON *ids = qfs_json_get(token, "ids");

    return cJSON_GetArraySize(ids) == 1 ? qfs_original_at(original, ids->child) : NULL;
}

static bool read_template(struct qfs_original *original, const cJSON *processor, GError **error)
{
    struct qfs_frame *frame = &original->frame;
    const struct qfs_entry **place = &frame->first;
    const cJSON *slot;

    cJSON_ArrayForEach(slot, qfs_json_get(processor, "single"))
    {
        if (qfs_json_get(slot, "Sequence") && place == &frame->first) {
            place = &frame->last;
            continue;
        }
        if (*place)
            return fail_frame(error);
        *place = entry_of_slot(original, processor, slot);
        if (!*place)
            return fail_frame(error);
    }

    /* A pair begins as one text does. */
    slot = cJSON_GetArrayItem(qfs_json_get(processor, "pair"), 1 + !!frame->first + !!frame->last);
    frame->between = entry_of_slot(original, processor, slot);
    if (frame->between == frame->first)
        frame->between = NULL;
    return true;
}

static bool read_processor(struct qfs_original *original, const cJSON *processor, GError **error)
{
    struct qfs_frame *frame = &original->frame;
    bool is_roberta = says(processor, "type", "RobertaProcessing");
    const cJSON *each;

    if (!processor || cJSON_IsNull(processor) || says(processor, "type", "ByteLevel"))
        return true;
    if (says(processor, "type", "TemplateProcessing"))
        return read_template(original, processor, error);
    if (says(processor, "type", "Sequence")) {
        cJSON_ArrayForEach(each, qfs_json_get(processor, "processors"))
        {
            if (!read_processor(original, each, error))
                return false;
        }
        return true;
    }
    if (frame->first || frame->last || !(is_roberta || says(processor, "type", "BertProcessing")))
        return fail_frame(error);
    frame->first = qfs_original_at(original, cJSON_GetArrayItem(qfs_json_get(processor, "cls"), 1));
    frame->last = qfs_original_at(original, cJSON_GetArrayItem(qfs_json_get(processor, "sep"), 1));
    frame->between = is_roberta ? frame->last : NULL;
    return (frame->first && frame->last) || fail_frame(error);
}

bool qfs_read_tokenizer_json(struct qfs_original *original, const char *name, GError **error)
{
    g_autoptr(cJSON) json = qfs_original_parse(original, name, error);
    const cJSON *model = qfs_json_get(json, "model");

    if (!json || !qfs_steps_read(&original->steps, json, error) ||
        !read_model(original, model, error) ||
        !qfs_added_read(original, qfs_json_get(json, "added_tokens"), error))
        return false;
    if (!original->unknown)
        original->unknown = qfs_original_named(original, qfs_json_get(model, "unk_token"));
    return read_processor(original, qfs_json_get(json, "post_processor"), error);
}

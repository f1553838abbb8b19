#include "codec/model/tokenizer/write/added.h"

#include "codec/base/text.h"

/* llama.cpp expects these to be control tokens, which not every publisher has made them. */
static const char *const markers[] = {
    "<|*|>", "<\uff5c*\uff5c>", "<unused*>", "<pad>", "<mask>", "<2mass>", "[@BOS@]", NULL,
};

struct qfs_entry *qfs_added_make_special(struct qfs_entry *entry)
{
    if (entry && entry->type != QFS_TOKEN_UNKNOWN)
        entry->type = QFS_TOKEN_CONTROL;
    return entry;
}

/* As in the tokenizers library, a token that is there already keeps its id. */
static bool add(struct qfs_original *original, const char *text, uint64_t id, const cJSON *options,
                GError **error)
{
    if (!qfs_original_find(original, text) && id < original->count &&
        !qfs_original_put(original, id, (struct qfs_entry){text, 0, QFS_TOKEN_NORMAL}, error))
        return false;

    struct qfs_entry *entry = qfs_original_find(original, text);

    if (!entry)
        return true;
    entry->strips_right = cJSON_IsTrue(qfs_json_get(options, "rstrip"));
    if (cJSON_IsTrue(qfs_json_get(options, "special")) || qfs_text_matches(text, markers))
        qfs_added_make_special(entry);
    else if (entry->type == QFS_TOKEN_NORMAL || entry->type == QFS_TOKEN_UNUSED)
        entry->type = QFS_TOKEN_USER_DEFINED;
    return true;
}

static bool fail_malformed(GError **error)
{
    return qfs_fail(error, "one of its added tokens is malformed");
}

/* Each has its id as a member, or as its name. */
static bool add_described(struct qfs_original *original, const cJSON *tokens, GError **error)
{
    const cJSON *token;

    cJSON_ArrayForEach(token, tokens)
    {
        const char *text = qfs_json_string(qfs_json_get(token, "content"));
        uint64_t id;
        bool has_id = token->string
                          ? g_ascii_string_to_unsigned(token->string, 10, 0, UINT64_MAX, &id, NULL)
                          : qfs_json_count(qfs_json_get(token, "id"), &id);

        if (!text || !has_id)
            return fail_malformed(error);
        if (!add(original, text, id, token, error))
            return false;
    }
    return true;
}

static bool add_oldest(struct qfs_original *original, GError **error)
{
    g_autoptr(cJSON) ids = NULL;
    const cJSON *item;

    if (!qfs_original_json(original, "added_tokens.json", &ids, error))
        return false;
    cJSON_ArrayForEach(item, ids)
    {
        uint64_t id;

        if (!qfs_json_count(item, &id))
            return fail_malformed(error);
        if (!add(original, item->string, id, NULL, error))
            return false;
    }
    return true;
}

static void mark_named(struct qfs_original *original)
{
    static const char *const roles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    const cJSON *item;

    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        qfs_added_make_special(
            qfs_original_named(original, qfs_original_setting(original, roles[i])));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        cJSON_ArrayForEach(item, qfs_original_setting(original, lists[i]))
            qfs_added_make_special(qfs_original_named(original, item));
    }
}

bool qfs_added_read(struct qfs_original *original, const cJSON *listed, GError **error)
{
    const cJSON *described = qfs_original_setting(original, "added_tokens_decoder");

    if ((!described && !add_oldest(original, error)) || !add_described(original, listed, error) ||
        !add_described(original, described, error))
        return false;
    mark_named(original);
    return true;
}

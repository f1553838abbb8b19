#include "codec/model/tokenizer/write/special.h"

#include "codec/model/tokenizer/markers.h"
#include "codec/model/tokenizer/write/fields.h"

static const struct qfs_entry *either(const struct qfs_entry *first, const struct qfs_entry *second)
{
    return first ? first : second;
}

/* The one that the tokenizer's settings name, or else the model's. */
static const struct qfs_entry *find_role(const struct qfs_original *original, const char *role)
{
    g_autofree char *key = g_strconcat(role, "_token", NULL);
    g_autofree char *id_key = g_strconcat(role, "_token_id", NULL);
    const struct qfs_entry *entry =
        qfs_original_named(original, qfs_original_setting(original, key));
    const cJSON *const configs[] = {original->config, original->generation};

    for (size_t i = 0; i < G_N_ELEMENTS(configs) && !entry; i++) {
        const cJSON *id = qfs_json_get(configs[i], id_key);

        entry = qfs_original_at(original, cJSON_IsArray(id) ? id->child : id);
    }
    return entry;
}

static void set_role(struct qfs_container *draft, const struct qfs_original *original,
                     const char *name, const struct qfs_entry *entry)
{
    if (entry)
        qfs_field_set_count(draft, name, (uint32_t)(entry - original->entries));
}

/* Ids, each at most once. */
struct id_list {
    const struct qfs_original *original;
    GArray *ids; /* of double */
    bool *has;   /* by id */
};

static void list_entry(struct id_list *list, const struct qfs_entry *entry)
{
    ptrdiff_t id = entry ? entry - list->original->entries : 0;

    if (entry && !list->has[id]) {
        list->has[id] = true;
        g_array_append_vals(list->ids, &(double){(double)id}, 1);
    }
}

/* `ids` is a number or a list of them. */
static void list_ids(struct id_list *list, const cJSON *ids)
{
    const cJSON *id;

    list_entry(list, qfs_original_at(list->original, ids));
    cJSON_ArrayForEach(id, ids) list_entry(list, qfs_original_at(list->original, id));
}

/* llama.cpp has two more keys for ends, which go to those that it does not know by their text. */
static void write_other_ends(struct qfs_container *draft, const struct qfs_original *original,
                             const struct qfs_entry *end)
{
    static const char *const names[] = {"eot_token_id", "eom_token_id"};
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(double));
    g_autofree bool *has = g_new0(bool, original->count);
    struct id_list ends = {original, ids, has};
    size_t named = 0;

    list_entry(&ends, end);
    list_ids(&ends, qfs_json_get(original->generation, "eos_token_id"));
    list_ids(&ends, qfs_json_get(original->config, "eos_token_id"));
    list_entry(&ends, find_role(original, "eos"));
    for (guint i = 0; i < ids->len && named < G_N_ELEMENTS(names); i++) {
        const struct qfs_entry *entry = &original->entries[(size_t)g_array_index(ids, double, i)];

        if (entry != end && !qfs_markers_is_end(entry->text))
            set_role(draft, original, names[named++], entry);
    }

    /* Ollama reads them all from here. */
    if (ids->len > 1)
        qfs_field_set_ids(draft, "eos_token_ids", ids);
}

static void write_suppressed(struct qfs_container *draft, const struct qfs_original *original)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(double));
    g_autofree bool *has = g_new0(bool, original->count);

    list_ids(&(struct id_list){original, ids, has},
             qfs_json_get(original->generation, "suppress_tokens"));
    if (ids->len > 0)
        qfs_field_set_ids(draft, "suppress_tokens", ids);
}

/* Where no key names an end, llama.cpp takes a fixed id, which may be a comma's. */
static const struct qfs_entry *find_end(const struct qfs_original *original)
{
    return either(
        either(original->frame.last, find_role(original, "eos")),
        either(qfs_original_find(original, "<|endoftext|>"), qfs_original_find(original, "</s>")));
}

void qfs_write_special(struct qfs_container *draft, const struct qfs_original *original)
{
    const struct qfs_frame *frame = &original->frame;
    const struct qfs_entry *end = find_end(original);
    bool is_wordpiece = original->algorithm == QFS_BY_WORDPIECE;

    set_role(draft, original, "bos_token_id", either(frame->first, find_role(original, "bos")));
    set_role(draft, original, "eos_token_id", end);
    set_role(draft, original, "unknown_token_id",
             either(original->unknown, find_role(original, "unk")));
    set_role(draft, original, "padding_token_id", find_role(original, "pad"));
    set_role(draft, original, "mask_token_id", find_role(original, "mask"));

    /* The spelling is GGUF's. llama.cpp ends a text of WordPiece with this one. */
    set_role(draft, original, "seperator_token_id",
             is_wordpiece ? frame->last : either(frame->between, find_role(original, "sep")));
    qfs_field_set_flag(draft, "add_bos_token", frame->first != NULL);
    qfs_field_set_flag(draft, "add_eos_token", frame->last != NULL);
    qfs_field_set_flag(draft, "add_sep_token", frame->between != NULL);
    if (!is_wordpiece)
        write_other_ends(draft, original, end);
    write_suppressed(draft, original);
}

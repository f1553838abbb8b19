#include "codec/model/tokenizer/write/ranks.h"

#include "codec/base/limits.h"
#include "codec/base/text.h"

#include <string.h>

/* Both questions take time by the square of a token's length. */
static bool is_within_limit(const struct qfs_original *original)
{
    uint64_t work = 0;

    for (uint32_t id = 0; id < original->count; id++) {
        const char *text = original->entries[id].text;

        work += text ? strlen(text) * (uint64_t)g_utf8_strlen(text, -1) : 0;
    }
    return work <= QFS_PIECE_CUTS_BYTES_MAX;
}

static bool is_ordinary(const struct qfs_entry *entry)
{
    return entry && entry->type == QFS_TOKEN_NORMAL;
}

/* Whether the text is two ordinary tokens, if it is cut there. */
static bool cuts_into_tokens(const struct qfs_original *original, char *text, char *cut)
{
    char first = *cut;

    *cut = '\0';

    bool has_left = is_ordinary(qfs_original_find(original, text));

    *cut = first;
    return has_left && is_ordinary(qfs_original_find(original, cut));
}

static uint32_t count_cuts(const struct qfs_original *original, char *text)
{
    uint32_t count = 0;

    for (char *cut = g_utf8_next_char(text); *cut; cut = g_utf8_next_char(cut))
        count += cuts_into_tokens(original, text, cut);
    return count;
}

bool qfs_ranks_to_scores(struct qfs_original *original)
{
    g_autofree uint32_t *ways = g_new0(uint32_t, original->count);
    g_autoptr(GString) text = g_string_new(NULL);

    if (!is_within_limit(original))
        return false;
    for (uint32_t id = 0; id < original->count; id++)
        original->entries[id].score = -(float)original->merges->len;
    for (guint rank = 0; rank < original->merges->len; rank++) {
        const char *pair = original->merges->pdata[rank];

        g_string_erase(g_string_assign(text, pair), strchr(pair, ' ') - pair, 1);

        struct qfs_entry *made = qfs_original_find(original, text->str);

        if (made && ways[made - original->entries]++ == 0)
            made->score = -(float)rank;
    }
    for (uint32_t id = 0; id < original->count; id++) {
        const struct qfs_entry *entry = &original->entries[id];

        if (is_ordinary(entry) &&
            ways[id] < count_cuts(original, g_string_assign(text, entry->text)->str))
            return false;
    }
    return true;
}

/* A stretch of a token, on the way from its characters to the whole. */
struct part {
    const char *start;
    size_t rank; /* of its merge with the next; SIZE_MAX if there is none */
};

struct merger {
    const GPtrArray *merges;
    GHashTable *places; /* of each merge in `merges` */
    GArray *parts;      /* and then one that starts at the end */
    GString *pair;
};

static void rank_part(struct merger *merger, guint index)
{
    struct part *part = &g_array_index(merger->parts, struct part, index);

    part->rank = SIZE_MAX;
    if (index + 2 >= merger->parts->len)
        return;
    g_string_truncate(merger->pair, 0);
    g_string_append_len(merger->pair, part[0].start, part[1].start - part[0].start);
    g_string_append_c(merger->pair, ' ');
    g_string_append_len(merger->pair, part[1].start, part[2].start - part[1].start);

    void **place = g_hash_table_lookup(merger->places, merger->pair->str);

    if (place)
        part->rank = (size_t)(place - merger->merges->pdata);
}

static bool reaches(struct merger *merger, const char *text)
{
    GArray *parts = g_array_set_size(merger->parts, 0);

    for (const char *at = text; *at; at = g_utf8_next_char(at))
        g_array_append_vals(parts, &(struct part){at}, 1);
    g_array_append_vals(parts, &(struct part){text + strlen(text)}, 1);
    for (guint i = 0; i < parts->len; i++)
        rank_part(merger, i);
    while (parts->len > 2) {
        const struct part *all = &g_array_index(parts, struct part, 0);
        guint best = 0;

        for (guint i = 1; i < parts->len; i++)
            best = all[i].rank < all[best].rank ? i : best;
        if (all[best].rank == SIZE_MAX)
            return false;
        g_array_remove_index(parts, best + 1);
        rank_part(merger, best);
        if (best > 0)
            rank_part(merger, best - 1);
    }
    return true;
}

bool qfs_ranks_reach_all(const struct qfs_original *original)
{
    g_autoptr(GHashTable) places = g_hash_table_new(qfs_text_hash, g_str_equal);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct part));
    g_autoptr(GString) pair = g_string_new(NULL);
    struct merger merger = {original->merges, places, parts, pair};

    if (!is_within_limit(original))
        return false;
    for (guint i = 0; i < original->merges->len; i++)
        g_hash_table_insert(places, original->merges->pdata[i], &original->merges->pdata[i]);
    for (uint32_t id = 0; id < original->count; id++) {
        if (is_ordinary(&original->entries[id]) && !reaches(&merger, original->entries[id].text))
            return false;
    }
    return true;
}

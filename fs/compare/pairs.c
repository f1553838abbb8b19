#include "fs/compare/pairs.h"

#include "codec/base/text.h"
#include "codec/encode/mix.h"

#include <string.h>

static bool have_one_shape(const struct qfs_tensor *a, const struct qfs_tensor *b)
{
    return a->shape.rank == b->shape.rank &&
           memcmp(a->shape.dims, b->shape.dims, a->shape.rank * sizeof *a->shape.dims) == 0;
}

static enum qfs_match match_of(const struct qfs_tensor *a, const struct qfs_tensor *b)
{
    if (!a || !b)
        return QFS_MATCH_ALONE;
    if (!have_one_shape(a, b))
        return QFS_MATCH_UNLIKE;
    if (qfs_tensor_is_float(a) && qfs_tensor_is_float(b))
        return QFS_MATCH_FLOATS;
    return a->fixed_type == b->fixed_type ? QFS_MATCH_BYTES : QFS_MATCH_UNLIKE;
}

/* `places` gives the index of a name's pair, plus one. */
static void add_side(GArray *pairs, GHashTable *places, const struct qfs_view *view,
                     enum qfs_side side)
{
    uint64_t offset = g_bytes_get_size(view->header);

    for (guint i = 0; i < view->tensors->len; i++) {
        const struct qfs_tensor *tensor = view->tensors->pdata[i];
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, tensor->name));

        if (place == 0) {
            place = g_array_append_vals(pairs, &(struct qfs_pair){.owner = side}, 1)->len;
            g_hash_table_insert(places, tensor->name, GUINT_TO_POINTER(place));
        }

        struct qfs_pair *pair = &g_array_index(pairs, struct qfs_pair, place - 1);

        pair->tensors[side] = tensor;
        pair->offsets[side] = offset;
        pair->match = match_of(pair->tensors[QFS_ORIGINAL], pair->tensors[QFS_OTHER]);
        offset += qfs_tensor_size(tensor, view->float_type);
    }
}

/* The pair of the embedding that serves a side as its head, or NULL. */
static const struct qfs_pair *find_tied(const GArray *pairs, const struct qfs_model *model,
                                        enum qfs_side side)
{
    if (qfs_mix_survey(model->tensors).has_head ||
        cJSON_IsFalse(qfs_json_get(model->config, "tie_word_embeddings")))
        return NULL;
    for (guint i = 0; i < pairs->len; i++) {
        const struct qfs_pair *pair = &g_array_index(pairs, struct qfs_pair, i);

        if (pair->match == QFS_MATCH_FLOATS && qfs_mix_is_embedding(pair->tensors[side]->name))
            return pair;
    }
    return NULL;
}

static void tie_heads(GArray *pairs, const struct qfs_model *model, enum qfs_side side)
{
    const struct qfs_pair *embedding = find_tied(pairs, model, side);

    for (guint i = 0; embedding && i < pairs->len; i++) {
        struct qfs_pair *pair = &g_array_index(pairs, struct qfs_pair, i);
        const struct qfs_tensor *head = pair->tensors[pair->owner];

        if (!pair->tensors[side] && qfs_mix_is_head(head->name) &&
            match_of(head, embedding->tensors[side]) == QFS_MATCH_FLOATS) {
            pair->match = QFS_MATCH_TIED;
            pair->tensors[side] = embedding->tensors[side];
            pair->offsets[side] = embedding->offsets[side];
        }
    }
}

GArray *qfs_pairs_match(const struct qfs_opened *const models[QFS_SIDES])
{
    g_autoptr(GHashTable) places = g_hash_table_new(qfs_text_hash, g_str_equal);
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct qfs_pair));

    for (enum qfs_side side = 0; side < QFS_SIDES; side++)
        add_side(pairs, places, models[side]->keyed->view, side);
    for (enum qfs_side side = 0; side < QFS_SIDES; side++)
        tie_heads(pairs, models[side]->model, side);
    return pairs;
}

uint64_t qfs_pair_values(const struct qfs_pair *pair)
{
    return pair->match == QFS_MATCH_UNLIKE || pair->match == QFS_MATCH_ALONE
               ? 0
               : qfs_shape_values(&pair->tensors[QFS_ORIGINAL]->shape);
}

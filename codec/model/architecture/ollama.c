/* Gives the tensors of a file that Ollama converted the names that the rules know them by. */
#include "codec/model/architecture/name_mapper.h"

#include "codec/model/architecture/published.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

/* The endings of gpt-oss's names, as Ollama and as llama.cpp have them. */
static const struct {
    const char *own, *usual;
} endings[] = {
    {".attn_out.weight", ".attn_output.weight"},
    {".attn_out.bias", ".attn_output.bias"},
    {".attn_sinks", ".attn_sinks.weight"},
    {".ffn_norm.weight", ".post_attention_norm.weight"},
};

static char *usual_name(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(name, endings[i].own))
            return g_strdup_printf("%.*s%s", (int)(strlen(name) - strlen(endings[i].own)), name,
                                   endings[i].usual);
    }
    return NULL;
}

/* A tensor whose usual name is taken stays as it is, and so has no place. */
static void respell(struct qfs_name_mapper *mapper, const struct qfs_tensor *tensor)
{
    g_autofree char *name = usual_name(tensor->name);

    if (!name || qfs_name_mapper_has(mapper, name))
        return;

    struct qfs_tensor *copy = qfs_tensor_copy(tensor, name);

    g_ptr_array_add(mapper->pieces, copy);
    g_hash_table_insert(mapper->stored, copy->name, copy);
    g_hash_table_add(mapper->taken, (void *)tensor);
}

static bool is_of_vision(const struct qfs_name_mapper *mapper, const char *name)
{
    return (g_str_has_prefix(name, "v.") || g_str_has_prefix(name, "a.") ||
            g_str_has_prefix(name, "mm.")) &&
           qfs_keys_has(mapper->keys, "vision.block_count") &&
           qfs_name_mapper_has(mapper, "token_embd.weight");
}

/* A Phi-3 without LongRoPE gets its factors all the same, with no values. */
static bool is_placeholder(const struct qfs_tensor *tensor)
{
    return g_str_has_prefix(tensor->name, "rope_factors_") && qfs_shape_values(&tensor->shape) == 0;
}

static struct qfs_tensor *find_experts(const struct qfs_name_mapper *mapper, unsigned layer,
                                       const char *role)
{
    g_autofree char *name = g_strdup_printf("blk.%u.ffn_%s_exps.weight", layer, role);
    struct qfs_tensor *tensor = g_hash_table_lookup(mapper->stored, name);

    return tensor && tensor->shape.rank == 3 ? tensor : NULL;
}

/* Mixtral's up and down matrices may have each other's names, which only their shapes tell. */
static void exchange_experts(struct qfs_name_mapper *mapper)
{
    const struct qfs_tensor *gate;

    for (unsigned layer = 0; (gate = find_experts(mapper, layer, "gate")); layer++) {
        struct qfs_tensor *up = find_experts(mapper, layer, "up");
        struct qfs_tensor *down = find_experts(mapper, layer, "down");

        if (up && down && up->shape.dims[1] != gate->shape.dims[1]) {
            g_hash_table_insert(mapper->stored, up->name, down);
            g_hash_table_insert(mapper->stored, down->name, up);
        }
    }
}

void qfs_name_mapper_undo_ollama(struct qfs_name_mapper *mapper, const GPtrArray *stored)
{
    for (guint i = 0; i < stored->len; i++) {
        struct qfs_tensor *tensor = stored->pdata[i];

        if (is_of_vision(mapper, tensor->name) || is_placeholder(tensor))
            qfs_name_mapper_leave_out(mapper, tensor, NULL);
        else if (mapper->architecture->ollama_name)
            respell(mapper, tensor);
    }
    if (g_str_equal(mapper->architecture->model_type, "mixtral") &&
        qfs_published_is_from_ollama(mapper->keys))
        exchange_experts(mapper);
}

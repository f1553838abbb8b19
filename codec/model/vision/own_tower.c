#include "codec/model/vision/own_tower.h"

#include "codec/tensor/rearrange.h"

static const struct {
    const char *own, *usual;
} spellings[] = {
    {"v.patch_embedding.", "v.patch_embd."},
    {"v.patch_conv.", "v.patch_embd."},
    {"v.position_embedding.", "v.position_embd."},
    {"v.encoder_norm.", "v.pre_ln."},
    {"v.post_layernorm.", "v.post_ln."},
    {".attn_output.", ".attn_out."},
    {".layer_norm1.", ".ln1."},
    {".attn_norm.", ".ln1."},
    {".layer_norm2.", ".ln2."},
    {".ffn_norm.", ".ln2."},
    {".mlp.fc1.", ".ffn_up."},
    {".mlp.fc2.", ".ffn_down."},
    {"mm.mm_", "mm."},
    {"mm.linear_", "mm."},
    {"mm.norm.", "mm.input_norm."},
    {".merging_layer.", "."},
};

static bool is_of_tower(const char *name)
{
    return g_str_has_prefix(name, "v.") || g_str_has_prefix(name, "mm.");
}

bool qfs_own_tower_is_in(const struct qfs_model *model)
{
    const GPtrArray *stored = model->container->tensors;

    for (guint i = 0; model->architecture && i < stored->len; i++) {
        if (is_of_tower(((const struct qfs_stored *)stored->pdata[i])->name))
            return true;
    }
    return false;
}

void qfs_own_tower_extract(struct qfs_model *whole)
{
    g_autoptr(GPtrArray) all = whole->tensors;

    whole->tensors = qfs_tensors_new();
    for (guint i = 0; i < all->len; i++) {
        const struct qfs_tensor *tensor = all->pdata[i];
        g_autoptr(GString) name = g_string_new(tensor->name);

        if (!is_of_tower(tensor->name))
            continue;
        for (size_t k = 0; k < G_N_ELEMENTS(spellings); k++)
            g_string_replace(name, spellings[k].own, spellings[k].usual, 1);
        g_ptr_array_add(whole->tensors, qfs_tensor_copy(tensor, name->str));
    }
    /* The text model has these already. */
    whole->stored_size = 0;
    g_string_truncate(whole->notes, 0);
}

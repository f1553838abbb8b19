/*
 * The names that other runtimes give the tensors of moshi and PersonaPlex, and the way back to
 * PyTorch's. The depformer has weights for each of its *steps*. Its attention comes out fused, with
 * the steps' rows one below the other, which is the only form that both servers accept.
 */
#include "codec/model/layout/moshi.h"

#include "codec/model/layout/rewrite.h"

#define FOREIGN "is not one of moshi's", QFS_REFUSE

/* ggml and MLX drop a norm's outer dimensions of 1, which PyTorch insists on. */
#define NORM .edits = QFS_AS_3D_VECTOR

static const struct qfs_rewrite_rule from_moshi_cpp[] = {
    {"lm.depformer.*.in_projs.#.weight", "depformer.*.in_proj_weight", QFS_JOIN},
    {"lm.depformer.*.out_projs.#.weight", "depformer.*.out_proj.weight", QFS_JOIN},
    /* This one only has its steps counted. */
    {"lm.depformer.*.gating.#.?.weight", "depformer.*.gating.#.?.weight"},
    {"lm.*.in_projs.0.weight", "*.in_proj_weight"},
    {"lm.*.out_projs.0.weight", "*.out_proj.weight"},
    {"lm.*_projs.#.weight", "is a step too many", QFS_REFUSE},
    {"lm.*.alpha", "*.alpha", NORM},
    {"lm.*", "*"},
    {"*", FOREIGN},
    {0},
};

static const struct qfs_rewrite_rule from_candle[] = {
    {"depformer.#.emb.*", "depformer_emb.#.*", .first_to = "depformer_text_emb.*"},
    {"depformer.#.linear_in.*", "depformer_in.#.*"},
    {"depformer.#.linear_out.*", "linears.#.*"},
    {"depformer.#.transformer.*.linear_in.weight", "depformer.*.#.linear_in.weight"},
    {"depformer.#.transformer.*.linear_out.weight", "depformer.*.#.linear_out.weight"},
    {"depformer.#.transformer.*.in_proj_weight", "depformer.*.in_proj_weight", QFS_JOIN},
    {"depformer.#.transformer.*.out_proj.weight", "depformer.*.out_proj.weight", QFS_JOIN},
    {"depformer.#.transformer.*.alpha", "depformer.*.alpha", QFS_KEEP_ONE, NORM},
    {"depformer.#.*", FOREIGN},
    {"*.alpha", NORM},
    {0},
};

#define SLICE "depformer.slices.#."

static const struct qfs_rewrite_rule from_mlx[] = {
    {SLICE "emb.*", "depformer_emb.#.*", .first_to = "depformer_text_emb.*"},
    {SLICE "linear_in.*", "depformer_in.#.*"},
    {SLICE "linear_out.*", "linears.#.*"},
    {SLICE "transformer.*.linear_in.weight", "depformer.*.#.linear_in.weight"},
    {SLICE "transformer.*.linear_out.weight", "depformer.*.#.linear_out.weight"},
    {SLICE "transformer.*.in_proj.weight", "depformer.*.in_proj_weight", QFS_JOIN},
    {SLICE "transformer.*.out_proj.weight", "depformer.*.out_proj.weight", QFS_JOIN},
    {SLICE "transformer.*.norm1.weight", "depformer.*.norm1.alpha", QFS_KEEP_ONE, NORM},
    {SLICE "transformer.*.norm2.weight", "depformer.*.norm2.alpha", QFS_KEEP_ONE, NORM},
    {"depformer.*", FOREIGN},
    {"audio_embs.*", "emb.*"},
    {"*.in_proj.weight", "*.in_proj_weight"},
    {"*.norm1.weight", "*.norm1.alpha", NORM},
    {"*.norm2.weight", "*.norm2.alpha", NORM},
    {"out_norm.weight", "out_norm.alpha", NORM},
    /* Only RMS norms call their weight "alpha", and they have no bias. */
    {"out_norm.bias", FOREIGN},
    {0},
};

/* The files have no metadata, so a release is known by two of its tensors. */
static const struct {
    const struct qfs_container_type *type;
    const char *signs[2];
    const struct qfs_rewrite_rule *rules;
} releases[] = {
    {&qfs_gguf, {"lm.text_emb.weight", "lm.text_linear.weight"}, from_moshi_cpp},
    {&qfs_gguf, {"text_emb.weight", "text_linear.weight"}, from_candle},
    {&qfs_safetensors, {"audio_embs.0.weight", "text_linear.weight"}, from_mlx},
};

bool qfs_mapping_moshi(struct qfs_model *model, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        if (model->container->type != releases[i].type ||
            !qfs_container_find(model->container, releases[i].signs[0], "") ||
            !qfs_container_find(model->container, releases[i].signs[1], ""))
            continue;
        if (!qfs_rewrite(&model->tensors, releases[i].rules, NULL, error))
            return false;
        model->side_files = true;
        return true;
    }
    return true;
}

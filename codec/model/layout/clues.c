#include "codec/model/layout/clues.h"

#include <string.h>

bool qfs_is_square(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    const struct qfs_shape *shape = &tensor->shape;

    return shape->rank >= 2 && shape->dims[shape->rank - 1] == shape->dims[shape->rank - 2];
}

bool qfs_is_scalar(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return tensor->shape.rank == 0;
}

bool qfs_is_expert_stack(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return tensor->shape.rank == 3 &&
           (strstr(tensor->name, ".switch_") || strstr(tensor->name, ".experts."));
}

bool qfs_is_quantized_stack(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return tensor->shape.rank > 2 && g_str_has_prefix(tensor->format, "MLX");
}

bool qfs_is_from_mlx(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return clues->is_from_mlx;
}

bool qfs_is_repacked(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return clues->is_repacked;
}

bool qfs_is_convolution(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return tensor->shape.rank > 2 && g_str_has_suffix(tensor->name, "weight") &&
           (strstr(tensor->name, "conv") || strstr(tensor->name, "patch_embed"));
}

bool qfs_has_channels_last(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    if (tensor->shape.rank < 3)
        return false;

    const uint64_t *dims = tensor->shape.dims + tensor->shape.rank - 3;

    if (tensor->shape.rank == 3)
        return dims[2] == 1 && dims[1] > 1;
    return dims[0] == dims[1] && (dims[1] != dims[2] || clues->is_from_mlx);
}

bool qfs_is_shifted_norm(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return clues->has_moved_conv1d && tensor->shape.rank == 1 && !strstr(tensor->name, "mtp.");
}

static bool is_quantized(const struct qfs_tensor *tensor)
{
    const struct qfs_dtype *stored = qfs_dtype_by_name(tensor->format);

    return !stored || stored->class > QFS_DTYPE_FLOAT;
}

/* 1 if its shape is the transpose of a Conv1D's, -1 if it is a Conv1D's, and otherwise 0. */
static int conv1d_vote(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    bool widens = g_str_has_suffix(tensor->name, ".c_attn.weight") ||
                  g_str_has_suffix(tensor->name, ".c_fc.weight");
    uint64_t width = clues->conv1d_width;

    if (tensor->shape.rank != 2 || !(widens || g_str_has_suffix(tensor->name, ".c_proj.weight")))
        return 0;
    return (tensor->shape.dims[widens] == width) - (tensor->shape.dims[!widens] == width);
}

bool qfs_is_transposed_conv1d(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    int vote = conv1d_vote(clues, tensor);

    return tensor->shape.rank == 2 && !tensor->recipes[0].transposed_from &&
           (vote ? vote > 0 : clues->conv1d_is_transposed[is_quantized(tensor)]);
}

bool qfs_is_added_bias(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return clues->has_packed_layers &&
           (strstr(tensor->name, "model.layers.") || g_str_has_prefix(tensor->name, "layers.") ||
            g_str_has_prefix(tensor->name, "transformer."));
}

bool qfs_is_unasked_bias(const struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    return qfs_is_added_bias(clues, tensor) &&
           !(strstr(tensor->name, ".mlp.") ? clues->asks_mlp_bias : clues->asks_attention_bias);
}

static bool is_mlx_tensor(const struct qfs_tensor *tensor)
{
    return g_str_has_prefix(tensor->format, "MLX") || strstr(tensor->name, ".switch_mlp.") ||
           strstr(tensor->name, ".switch_glu.");
}

static bool is_in_language_model(const char *name)
{
    return g_str_has_prefix(name, "language_model.") ||
           g_str_has_prefix(name, "model.language_model.");
}

static void look_at(struct qfs_clues *clues, const struct qfs_tensor *tensor)
{
    const char *name = tensor->name;

    clues->is_from_mlx |= is_mlx_tensor(tensor);
    clues->has_moved_conv1d |=
        qfs_has_channels_last(clues, tensor) && g_str_has_suffix(name, ".conv1d.weight");
    clues->has_packed_layers |=
        g_str_has_prefix(tensor->format, "gptq") || g_str_has_prefix(tensor->format, "awq");
    clues->is_repacked |= g_str_has_suffix(name, ".experts.novices");
    clues->is_text_only &= is_in_language_model(name) || g_str_has_prefix(name, "lm_head.");
    clues->has_vision |= strstr(name, "vision") != NULL;
    clues->has_audio |= strstr(name, "audio") != NULL;
}

/* A square matrix goes with the others that were quantized, or with the others that were not. */
static void judge_conv1d(struct qfs_clues *clues, const struct qfs_model *model)
{
    int votes[2] = {0};

    for (guint i = 0; i < model->tensors->len; i++)
        votes[is_quantized(model->tensors->pdata[i])] +=
            conv1d_vote(clues, model->tensors->pdata[i]);
    clues->conv1d_is_transposed[false] = votes[false] ? votes[false] > 0 : clues->is_from_mlx;
    clues->conv1d_is_transposed[true] =
        votes[true] ? votes[true] > 0 : model->quantization->method || clues->has_packed_layers;
}

static bool asks_bias(const cJSON *config, const char *key)
{
    return cJSON_IsTrue(qfs_json_get(config, key)) || cJSON_IsTrue(qfs_json_get(config, "bias"));
}

struct qfs_clues qfs_clues_find(const struct qfs_model *model, const cJSON *config)
{
    const cJSON *text_config = qfs_json_get(config, "text_config");
    struct qfs_clues clues = {
        .config = config,
        .text_config = cJSON_IsObject(text_config) ? text_config : config,
        .type = qfs_json_string(qfs_json_get(config, "model_type")),
        .is_from_mlx =
            g_strcmp0(g_hash_table_lookup(model->container->metadata, "format"), "mlx") == 0,
        .is_text_only = true,
        .conv1d_width = 768,
    };

    clues.text_type = qfs_json_string(qfs_json_get(clues.text_config, "model_type"));
    clues.asks_attention_bias = asks_bias(clues.text_config, "attention_bias") ||
                                asks_bias(clues.text_config, "use_qkv_bias");
    clues.asks_mlp_bias = asks_bias(clues.text_config, "mlp_bias");
    qfs_json_count(qfs_json_get(config, "n_embd"), &clues.conv1d_width);
    for (guint i = 0; i < model->tensors->len; i++)
        look_at(&clues, model->tensors->pdata[i]);
    judge_conv1d(&clues, model);
    return clues;
}

/* Signs of quantization that no scheme has claimed. Packed bytes must never pass for weights. */
#include "codec/scheme/convention/conventions.h"

#include <fnmatch.h>
#include <string.h>

/* Matched against the part of a name after its last dot. */
static const struct {
    const char *pattern;
    const char *scheme;
} telltales[] = {
    {"qweight*", "GPTQ or AWQ"},
    {"qzeros", "GPTQ or AWQ"},
    {"g_idx", "GPTQ"},
    {"q_weight", "EXL2"},
    {"trellis", "EXL3"},
    {"weight_packed", "compressed-tensors"},
    {"weight_compressed", "compressed-tensors"},
    {"weight_zero_point", "compressed-tensors"},
    {"weight_scale*", "FP8, NVFP4 or compressed-tensors"},
    {"scale_weight", "ComfyUI's scaled FP8"},
    {"scaled_fp8", "ComfyUI's scaled FP8"},
    {"comfy_quant", "ComfyUI's"},
    {"qscale_weight", "FP8"},
    {"SCB", "LLM.int8"},
    {"*_proj_blocks", "MXFP4"},
    {"W_q", "HQQ"},
    {"*weight[_:]qdata", "torchao"},
    {"_data", "quanto"},
    {"quant_map", "incomplete bitsandbytes"},
    {"nested_absmax", "incomplete bitsandbytes"},
};

static const char *leaf_of(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot ? dot + 1 : name;
}

/* fnmatch() widens both of its texts first, which is slow for what a glance can rule out. */
static bool matches(const char *pattern, const char *leaf)
{
    return strncmp(pattern, leaf, strcspn(pattern, "*[")) == 0 && fnmatch(pattern, leaf, 0) == 0;
}

/* Integers are data in their own right, unless they stand where a layer's weights should be. */
static bool is_packed_weight(const struct qfs_container *container, const struct qfs_stored *stored)
{
    const char *leaf = leaf_of(stored->name);
    g_autofree char *module = g_strndup(stored->name, (gsize)(leaf - stored->name));

    if (stored->type->class != QFS_DTYPE_EXACT || qfs_dtype_is(stored->type, "BOOL") ||
        qfs_dtype_is(stored->type, "C64"))
        return false;
    if (g_str_has_suffix(leaf, "weight"))
        return stored->type->block_bytes < 8;
    return stored->shape.rank >= 2 && qfs_container_find(container, module, "scales");
}

bool qfs_scheme_unsupported(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const char *leaf = leaf_of(stored->name);

    for (size_t i = 0; i < G_N_ELEMENTS(telltales); i++) {
        if (matches(telltales[i].pattern, leaf))
            return qfs_fail(
                error, "tensor \"%s\": this %s quantization is incomplete, or is not supported",
                stored->name, telltales[i].scheme);
    }
    return true;
}

bool qfs_scheme_unexplained(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    if (is_packed_weight(plan->container, stored))
        return qfs_fail(error,
                        "tensor \"%s\": it holds %s codes, but its scales are missing or its "
                        "quantization is not supported",
                        stored->name, stored->type->name);
    return true;
}

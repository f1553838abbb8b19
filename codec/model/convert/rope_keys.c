/* The keys and tensors of rotary embeddings: the reverse of architecture/rope.c. */
#include "codec/model/convert/converter.h"

#include "codec/model/architecture/agreement.h"
#include "codec/model/architecture/llama3.h"
#include "codec/model/convert/given.h"

#include <math.h>

#define SCALING "rope.scaling."

enum {
    ROTATED_MAX = 1 << 16,
};

struct rope {
    struct qfs_converter *converter;
    const cJSON *scaling;
    double base, context;
    double original; /* the context before it was stretched */
    uint64_t pairs;  /* of values that are turned */
    GError **error;
};

static double setting(const struct rope *rope, const char *key, double fallback)
{
    return qfs_given_number(rope->scaling, key, fallback);
}

/* NaN stands for a key that is not needed. */
static bool set_real(const struct rope *rope, const char *key, double number)
{
    return isnan(number) ||
           qfs_converter_set(rope->converter, key, QFS_GGUF_F32, number, rope->error);
}

static bool set_original(const struct rope *rope)
{
    return qfs_converter_set(rope->converter, SCALING "original_context_length", QFS_GGUF_U32,
                             rope->original, rope->error);
}

static bool add_nothing(const struct rope *rope)
{
    return true;
}

static bool add_linear(const struct rope *rope)
{
    qfs_converter_set_text(rope->converter, SCALING "type", "linear");
    return set_real(rope, SCALING "factor", setting(rope, "factor", 1));
}

static bool add_yarn(const struct rope *rope)
{
    unsigned flags = rope->converter->mapper.architecture->rope;
    double factor = setting(rope, "factor", rope->context / rope->original);
    double all_dim = setting(rope, "mscale_all_dim", 0);
    double mscale = setting(rope, "mscale", all_dim);
    double own_gain = all_dim != 0 ? 1 : 1 + log(MAX(factor, 1)) / 10;
    double multiplier = flags & ROPE_MSCALE ? all_dim / 10 : 1;

    if (setting(rope, "truncate", 1) != !(flags & ROPE_UNTRUNCATED) ||
        (all_dim != 0 && mscale != all_dim))
        return qfs_fail(rope->error, "its YaRN has settings that llama.cpp lacks");
    qfs_converter_set_text(rope->converter, SCALING "type", "yarn");
    return set_real(rope, SCALING "factor", factor) && set_original(rope) &&
           set_real(rope, SCALING "yarn_beta_fast", setting(rope, "beta_fast", NAN)) &&
           set_real(rope, SCALING "yarn_beta_slow", setting(rope, "beta_slow", NAN)) &&
           set_real(rope, SCALING "yarn_log_multiplier", all_dim != 0 ? multiplier : NAN) &&
           set_real(rope, SCALING "attn_factor", setting(rope, "attention_factor", NAN) / own_gain);
}

static bool add_llama3(const struct rope *rope)
{
    struct qfs_llama3 settings = {setting(rope, "factor", 8), rope->original,
                                  setting(rope, "low_freq_factor", 1),
                                  setting(rope, "high_freq_factor", 4)};
    g_autofree float *divisors = g_new(float, rope->pairs);

    qfs_llama3_divisors(&settings, rope->base, divisors, rope->pairs);
    qfs_converter_add_floats(rope->converter, "rope_freqs.weight", divisors, rope->pairs);
    return true;
}

static bool add_divisors(const struct rope *rope, const char *key, const char *tensor)
{
    const cJSON *list = qfs_json_get(rope->scaling, key);
    const cJSON *item = cJSON_IsArray(list) ? list->child : NULL;
    g_autofree float *divisors = g_new(float, rope->pairs);
    uint64_t count = 0;

    for (double number; item && count < rope->pairs && qfs_json_number(item, &number);
         item = item->next)
        divisors[count++] = (float)number;
    if (item || count < rope->pairs)
        return qfs_fail(rope->error, "its %s does not have a number for each frequency", key);
    qfs_converter_add_floats(rope->converter, tensor, divisors, count);
    return true;
}

static bool add_longrope(const struct rope *rope)
{
    double stretch = MAX(setting(rope, "factor", rope->context / rope->original), 1);
    double gain = sqrt(1 + log(stretch) / log(rope->original));

    return set_original(rope) &&
           set_real(rope, SCALING "attn_factor",
                    setting(rope, "long_mscale", setting(rope, "attention_factor", gain))) &&
           add_divisors(rope, "long_factor", "rope_factors_long.weight") &&
           add_divisors(rope, "short_factor", "rope_factors_short.weight");
}

static const struct {
    const char *type;
    bool (*add)(const struct rope *rope);
} scalings[] = {
    {"default", add_nothing}, {"linear", add_linear},     {"yarn", add_yarn},
    {"llama3", add_llama3},   {"longrope", add_longrope},
};

/* Gemma 4 stops the slower frequencies of its global layers, by dividing them by a great deal. */
static bool add_proportional(struct rope *rope)
{
    double share = qfs_given_number(rope->converter->given, "partial_rotary_factor", 1);
    g_autofree float *divisors = g_new(float, rope->pairs);

    for (uint64_t i = 0; i < rope->pairs; i++)
        divisors[i] = (double)i < floor(share * (double)rope->pairs) ? 1 : 1e30F;
    qfs_converter_add_floats(rope->converter, "rope_freqs.weight", divisors, rope->pairs);
    return true;
}

/* Hunyuan's "alpha" only makes the base larger. The config is changed to say so. */
static void fold_alpha(struct rope *rope)
{
    double alpha = setting(rope, "alpha", 1);
    cJSON *given = rope->converter->given;

    if (alpha == 1)
        return;
    rope->base *= pow(alpha, (double)rope->pairs / ((double)rope->pairs - 1));
    rope->scaling = NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(given, "rope_scaling");
    cJSON_DeleteItemFromObjectCaseSensitive(given, "rope_parameters");
    cJSON_DeleteItemFromObjectCaseSensitive(given, "rope_theta");
}

static bool count_pairs(struct rope *rope, const char *formula)
{
    if (!qfs_name_mapper_count(&rope->converter->mapper, formula, &rope->pairs, rope->error))
        return false;
    if (rope->pairs == 0 || rope->pairs > ROTATED_MAX)
        return qfs_fail(rope->error, "its RoPE turns no values, or more than %d", ROTATED_MAX);
    rope->pairs /= 2;
    return true;
}

bool qfs_converter_add_rope(struct qfs_converter *converter, GError **error)
{
    const struct qfs_architecture *architecture = converter->mapper.architecture;
    const cJSON *given = converter->given;
    struct rope rope = {converter, qfs_json_get(given, "rope_scaling"),
                        qfs_given_number(given, "rope_theta", 10000), .error = error};

    if (g_str_equal(architecture->name, "gemma4"))
        return count_pairs(&rope, "global_head") && add_proportional(&rope);
    if (architecture->rope & (ROPE_NONE | ROPE_BY_SETTINGS))
        return true;
    if (!qfs_name_mapper_number(&converter->mapper, "context", &rope.context, error) ||
        !count_pairs(&rope,
                     "has_key(rope.dimension_count) ? rotated : given(rotary_dim, floor(rope_head "
                     "* given(partial_rotary_factor, rotated / rope_head)))"))
        return false;
    rope.original =
        qfs_given_number(given, "original_max_position_embeddings",
                         setting(&rope, "original_max_position_embeddings", rope.context));
    fold_alpha(&rope);
    if (!qfs_converter_set(converter, "rope.dimension_count", QFS_GGUF_U32, 2 * (double)rope.pairs,
                           error) ||
        !set_real(&rope, "rope.freq_base", rope.base) ||
        !set_real(&rope, "rope.freq_base_swa",
                  qfs_given_number(given, "rope_local_base_freq", NAN)) ||
        ((architecture->rope & ROPE_LONG_ONLY) && !set_original(&rope)))
        return false;

    const char *type = qfs_agreement_scaling_type(rope.scaling);

    for (size_t i = 0; i < G_N_ELEMENTS(scalings); i++) {
        if (g_str_equal(scalings[i].type, type))
            return scalings[i].add(&rope);
    }
    return qfs_fail(error, "llama.cpp lacks its RoPE scaling \"%.100s\"", type);
}

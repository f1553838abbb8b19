/*
 * Rotary embeddings, as "rope_theta" and "rope_scaling". That is the spelling of transformers 4,
 * which transformers 5 and vLLM read too.
 */
#include "codec/model/architecture/name_mapper.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/llama3.h"
#include "codec/tensor/rearrange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char llama3_tensor[] = "rope_freqs.weight";
static const char long_tensor[] = "rope_factors_long.weight";
static const char short_tensor[] = "rope_factors_short.weight";
static const char factor_key[] = "rope.scaling.factor";
static const char gain_key[] = "rope.scaling.attn_factor";
static const char multiplier_key[] = "rope.scaling.yarn_log_multiplier";
static const char local_base_key[] = "rope.freq_base_swa";
static const char misplaced[] = "has no place in this kind of RoPE scaling";

/* Each of these is read, and so accounted for, though it counts only if the scaling is YaRN. */
struct yarn {
    float beta_fast, beta_slow; /* 0 if they are not given */
    float log_multiplier;
    double extrapolation;
    bool truncates;
};

struct rope {
    float base;
    float factor;
    float gain; /* of the sines and cosines, besides what YaRN itself gives them */
    uint64_t head, context;
    uint64_t rotated;  /* how many of a head's values */
    uint64_t original; /* the context before it was stretched */
    struct yarn yarn;
    cJSON *scaling;
};

typedef bool scaling_fn(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error);

/* A divisor for each frequency. */
static GArray *take_divisors(struct qfs_name_mapper *mapper, const struct rope *rope,
                             const char *name, GError **error)
{
    const struct qfs_tensor *tensor = qfs_name_mapper_take(mapper, name, error);

    if (!tensor)
        return NULL;
    if (qfs_shape_values(&tensor->shape) != rope->rotated / 2)
        return qfs_null(qfs_fail(error, "its tensor \"%s\" should have %" PRIu64 " values", name,
                                 rope->rotated / 2));

    g_autoptr(GArray) divisors = qfs_tensor_floats(tensor, error);

    if (!divisors)
        return qfs_null(qfs_fail_in(error, "its tensor \"%s\" cannot be read: ", name));
    for (guint i = 0; i < divisors->len; i++) {
        float divisor = g_array_index(divisors, float, i);

        if (!isfinite(divisor) || divisor <= 0)
            return qfs_null(
                qfs_fail(error, "its tensor \"%s\" should hold positive numbers", name));
    }
    return g_steal_pointer(&divisors);
}

static bool fail_key(const struct qfs_name_mapper *mapper, const char *key, const char *why,
                     GError **error)
{
    return qfs_fail(error, "its \"%s.%s\" %s", mapper->keys->architecture, key, why);
}

static bool write_unscaled(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "default");
    return true;
}

static bool write_linear(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "linear");
    qfs_json_add_real(rope->scaling, "factor", rope->factor);
    return true;
}

/*
 * The multiplier is a tenth of "mscale_all_dim". GGUF does not record "mscale", which is the same
 * in all published models, and then leaves the sines and cosines without a gain of their own.
 */
static bool write_mscale(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    float mscale = (float)(rope->yarn.log_multiplier * 10.0);

    if (!isfinite(mscale))
        return fail_key(mapper, multiplier_key, "is too large", error);
    if (rope->gain != 1)
        return fail_key(mapper, gain_key, misplaced, error);
    if (mscale != 0) {
        qfs_json_add_real(rope->scaling, "mscale", mscale);
        qfs_json_add_real(rope->scaling, "mscale_all_dim", mscale);
    }
    return true;
}

static bool write_yarn(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    static const char lacking[] = "is a setting of YaRN that transformers lacks";
    const struct yarn *yarn = &rope->yarn;
    bool has_mscale = mapper->architecture->rope & ROPE_MSCALE;

    /* A negative one is not set. */
    if (!(yarn->extrapolation == 1 || yarn->extrapolation < 0))
        return fail_key(mapper, "rope.scaling.yarn_ext_factor", lacking, error);
    if (!has_mscale && yarn->log_multiplier != 0 && yarn->log_multiplier != 1)
        return fail_key(mapper, multiplier_key, lacking, error);
    qfs_json_add_text(rope->scaling, "rope_type", "yarn");
    qfs_json_add_real(rope->scaling, "factor", rope->factor);
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings", rope->original);
    if (!yarn->truncates)
        cJSON_AddFalseToObject(rope->scaling, "truncate");
    if (yarn->beta_fast != 0)
        qfs_json_add_real(rope->scaling, "beta_fast", yarn->beta_fast);
    if (yarn->beta_slow != 0)
        qfs_json_add_real(rope->scaling, "beta_slow", yarn->beta_slow);
    if (has_mscale)
        return write_mscale(mapper, rope, error);

    /* With a multiplier of 1, Mistral's format turns off YaRN's own gain. */
    float own_gain = yarn->log_multiplier == 1 ? 1 : 1 + logf(MAX(rope->factor, 1)) / 10;

    if (!isfinite(own_gain * rope->gain))
        return fail_key(mapper, gain_key, "is too large", error);
    if (rope->gain != 1 || yarn->log_multiplier == 1)
        qfs_json_add_real(rope->scaling, "attention_factor", own_gain * rope->gain);
    return true;
}

static bool write_llama3(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    g_autoptr(GArray) divisors = take_divisors(mapper, rope, llama3_tensor, error);
    struct qfs_llama3 found;

    if (!divisors)
        return false;
    if (!qfs_llama3_recover(&g_array_index(divisors, float, 0), divisors->len, rope->base, &found))
        return qfs_fail(error, "no RoPE scaling was found that gives its \"%s\"", llama3_tensor);

    /* transformers warns unless the original context is the shorter. Only the ratios matter. */
    double context = (double)rope->context;
    double scale = found.context < context ? 1 : ceil(context / 2) / found.context;

    qfs_json_add_text(rope->scaling, "rope_type", "llama3");
    qfs_json_add_real(rope->scaling, "factor", (float)found.factor);
    qfs_json_add_real(rope->scaling, "low_freq_factor", (float)(found.low * scale));
    qfs_json_add_real(rope->scaling, "high_freq_factor", (float)(found.high * scale));
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings",
                       (uint64_t)round(found.context * scale));
    return true;
}

static bool copy_divisors(struct qfs_name_mapper *mapper, const struct rope *rope,
                          const char *tensor, const char *key, GError **error)
{
    g_autoptr(GArray) divisors = take_divisors(mapper, rope, tensor, error);

    if (!divisors)
        return false;

    cJSON *list = cJSON_AddArrayToObject(rope->scaling, key);

    /* An array ignores the keys of its items. */
    for (guint i = 0; i < divisors->len; i++)
        qfs_json_add_real(list, "", g_array_index(divisors, float, i));
    return true;
}

static bool write_longrope(struct qfs_name_mapper *mapper, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "longrope");
    qfs_json_add_real(rope->scaling, "factor",
                      MAX((float)rope->context / (float)rope->original, 1));
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings", rope->original);
    qfs_json_add_real(rope->scaling, "attention_factor", rope->gain);
    return copy_divisors(mapper, rope, short_tensor, "short_factor", error) &&
           copy_divisors(mapper, rope, long_tensor, "long_factor", error);
}

/* What a factor with no type is: linear to llama.cpp, and YaRN to Ollama's gpt-oss. */
static const char *unnamed_scaling(const struct qfs_name_mapper *mapper, const struct rope *rope)
{
    bool is_ollamas = g_strcmp0(mapper->keys->architecture, mapper->architecture->ollama_name) == 0;

    return is_ollamas && rope->factor != 1 ? "yarn" : "linear";
}

/* `*write` is NULL for no scaling. */
static bool choose_scaling(const struct qfs_name_mapper *mapper, const struct rope *rope,
                           scaling_fn **write, GError **error)
{
    g_autofree char *field = qfs_keys_take(mapper->keys, "rope.scaling.type");
    g_autofree char *type = field ? qfs_gguf_text(mapper->container, field, error)
                                  : g_strdup(unnamed_scaling(mapper, rope));

    if (!type)
        return false;

    bool is_long = strcmp(type, "longrope") == 0 || qfs_name_mapper_has(mapper, long_tensor);

    if (is_long && rope->factor != 1 && strcmp(type, "none") != 0)
        return fail_key(mapper, factor_key, "scales its RoPE on top of LongRoPE", error);
    if (is_long)
        *write = write_longrope;
    else if (strcmp(type, "yarn") == 0)
        *write = write_yarn;
    else if (strcmp(type, "linear") == 0 && rope->factor != 1)
        *write = write_linear;
    else if (strcmp(type, "linear") == 0 || strcmp(type, "none") == 0 ||
             strcmp(type, "default") == 0)
        *write = qfs_name_mapper_has(mapper, llama3_tensor) ? write_llama3 : NULL;
    else
        return qfs_fail(error, "its RoPE scaling \"%.100s\" is unknown", type);
    return true;
}

static bool read_yarn(const struct qfs_name_mapper *mapper, struct yarn *yarn, GError **error)
{
    struct qfs_keys *keys = mapper->keys;

    return qfs_keys_real(keys, "rope.scaling.yarn_beta_fast", 0, &yarn->beta_fast, error) &&
           qfs_keys_real(keys, "rope.scaling.yarn_beta_slow", 0, &yarn->beta_slow, error) &&
           qfs_keys_real(keys, multiplier_key, 0, &yarn->log_multiplier, error) &&
           qfs_keys_number(keys, "rope.scaling.yarn_ext_factor", 1, &yarn->extrapolation, error) &&
           qfs_keys_flag(keys, "rope.scaling.yarn_truncate",
                         !(mapper->architecture->rope & ROPE_UNTRUNCATED), &yarn->truncates, error);
}

static bool read_rope(struct qfs_name_mapper *mapper, struct rope *rope, GError **error)
{
    if (!qfs_name_mapper_count(mapper, "rope_head", &rope->head, error) ||
        !qfs_name_mapper_count(mapper, "context", &rope->context, error))
        return false;

    uint64_t head = rope->head;

    if (!qfs_keys_real(mapper->keys, "rope.freq_base", 10000, &rope->base, error) ||
        !qfs_keys_real(mapper->keys, factor_key, 1, &rope->factor, error) ||
        !qfs_keys_real(mapper->keys, gain_key, 1, &rope->gain, error) ||
        !read_yarn(mapper, &rope->yarn, error) ||
        !qfs_name_mapper_count(mapper, "rotated", &rope->rotated, error) ||
        !qfs_keys_count(mapper->keys, "rope.scaling.original_context_length", (double)rope->context,
                        &rope->original, error))
        return false;
    if (rope->rotated % 2 != 0 || rope->rotated > head ||
        (rope->rotated < head && !(mapper->architecture->rope & ROPE_PARTIAL)))
        return qfs_fail(error, "its RoPE turns %" PRIu64 " of the %" PRIu64 " values in a head",
                        rope->rotated, head);
    return true;
}

/* llama.cpp can give the layers with a window their own base, and gives every layer the gain. */
static bool check_expressible(struct qfs_name_mapper *mapper, const struct rope *rope,
                              scaling_fn *write, GError **error)
{
    bool is_global = mapper->architecture->rope & ROPE_LOCAL_BASE;
    bool has_windows;
    float local_base;

    if (!qfs_keys_real(mapper->keys, local_base_key, rope->base, &local_base, error) ||
        !qfs_name_mapper_holds(mapper, "usual_window_period != 1", &has_windows, error))
        return false;
    if (has_windows && !is_global && local_base != rope->base)
        return fail_key(mapper, local_base_key, "is a second base, and its class has one", error);
    if ((mapper->architecture->rope & ROPE_MSCALE) && rope->yarn.log_multiplier != 0 && write &&
        write != write_yarn)
        return fail_key(mapper, multiplier_key, misplaced, error);
    if (rope->gain != 1 && (is_global || (write != write_yarn && write != write_longrope)))
        return fail_key(mapper, gain_key, misplaced, error);
    return true;
}

/* transformers multiplies by the size of a head and truncates, so the share must not fall short. */
static float rotated_share(uint64_t rotated, uint64_t head)
{
    float share = (float)rotated / (float)head;

    return (double)share * (double)head == (double)rotated ? share : nextafterf(share, 1);
}

bool qfs_name_mapper_write_rope(struct qfs_name_mapper *mapper, GError **error)
{
    unsigned flags = mapper->architecture->rope;
    struct rope rope;
    scaling_fn *write;

    if (flags & (ROPE_NONE | ROPE_BY_SETTINGS))
        return true;
    if (!read_rope(mapper, &rope, error) || !choose_scaling(mapper, &rope, &write, error) ||
        !check_expressible(mapper, &rope, write, error))
        return false;
    if (flags & ROPE_PARTIAL)
        qfs_json_add_real(mapper->config, "partial_rotary_factor",
                          rotated_share(rope.rotated, rope.head));
    if (flags & ROPE_LONG_ONLY) {
        if (write && write != write_longrope)
            return qfs_fail(error, "its RoPE is scaled, and not by LongRoPE");
        qfs_json_add_count(mapper->config, "original_max_position_embeddings", rope.original);
    }
    if ((flags & ROPE_ALWAYS_TYPED) && !write)
        write = write_unscaled;
    qfs_json_add_real(mapper->config, "rope_theta", rope.base);
    rope.scaling = write ? cJSON_CreateObject() : cJSON_CreateNull();
    cJSON_AddItemToObject(mapper->config, "rope_scaling", rope.scaling);
    return !write || write(mapper, &rope, error);
}

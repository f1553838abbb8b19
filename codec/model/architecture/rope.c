/*
 * Rotary embeddings, as "rope_theta" and "rope_scaling". That is the spelling of transformers 4,
 * which transformers 5 and vLLM read too.
 */
#include "codec/model/architecture/draft.h"

#include "codec/container/gguf_field.h"
#include "codec/model/architecture/llama3.h"
#include "codec/scheme/fetch.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char llama3_tensor[] = "rope_freqs.weight";
static const char long_tensor[] = "rope_factors_long.weight";
static const char short_tensor[] = "rope_factors_short.weight";

struct rope {
    float base;
    float factor;
    uint64_t rotated;  /* how many of a head's values */
    uint64_t original; /* the context before it was stretched */
    cJSON *scaling;
};

typedef bool scaling_fn(struct qfs_draft *draft, const struct rope *rope, GError **error);

/* A divisor for each frequency. */
static GArray *take_divisors(struct qfs_draft *draft, const struct rope *rope, const char *name,
                             GError **error)
{
    const struct qfs_tensor *tensor = qfs_draft_take(draft, name, error);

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

static bool copy_if_given(const struct qfs_draft *draft, const struct rope *rope, const char *field,
                          const char *key, GError **error)
{
    float real;

    if (!qfs_draft_real(draft, field, 0, &real, error))
        return false;
    if (real != 0)
        qfs_json_add_real(rope->scaling, key, real);
    return true;
}

static bool write_unscaled(struct qfs_draft *draft, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "default");
    return true;
}

static bool write_linear(struct qfs_draft *draft, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "linear");
    qfs_json_add_real(rope->scaling, "factor", rope->factor);
    return true;
}

static bool write_yarn(struct qfs_draft *draft, const struct rope *rope, GError **error)
{
    float extrapolation;
    float multiplier;

    if (!qfs_draft_real(draft, "rope.scaling.yarn_ext_factor", 1, &extrapolation, error) ||
        !qfs_draft_real(draft, "rope.scaling.yarn_log_multiplier", 0, &multiplier, error))
        return false;
    if (extrapolation != 1 || multiplier != 0)
        return qfs_fail(error, "its YaRN scaling has settings that transformers lacks");
    qfs_json_add_text(rope->scaling, "rope_type", "yarn");
    qfs_json_add_real(rope->scaling, "factor", rope->factor);
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings", rope->original);
    if (draft->architecture->rope == ROPE_GPT_OSS)
        cJSON_AddFalseToObject(rope->scaling, "truncate");
    return copy_if_given(draft, rope, "rope.scaling.yarn_attn_factor", "attention_factor", error) &&
           copy_if_given(draft, rope, "rope.scaling.yarn_beta_fast", "beta_fast", error) &&
           copy_if_given(draft, rope, "rope.scaling.yarn_beta_slow", "beta_slow", error);
}

static bool write_llama3(struct qfs_draft *draft, const struct rope *rope, GError **error)
{
    g_autoptr(GArray) divisors = take_divisors(draft, rope, llama3_tensor, error);
    struct qfs_llama3 found;

    if (!divisors)
        return false;
    if (!qfs_llama3_recover(&g_array_index(divisors, float, 0), divisors->len, rope->base, &found))
        return qfs_fail(error, "no RoPE scaling was found that gives its \"%s\"", llama3_tensor);

    /* transformers warns unless the original context is the shorter. Only the ratios matter. */
    double context = (double)draft->dims[CONTEXT];
    double scale = found.context < context ? 1 : ceil(context / 2) / found.context;

    qfs_json_add_text(rope->scaling, "rope_type", "llama3");
    qfs_json_add_real(rope->scaling, "factor", (float)found.factor);
    qfs_json_add_real(rope->scaling, "low_freq_factor", (float)(found.low * scale));
    qfs_json_add_real(rope->scaling, "high_freq_factor", (float)(found.high * scale));
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings",
                       (uint64_t)round(found.context * scale));
    return true;
}

static bool copy_divisors(struct qfs_draft *draft, const struct rope *rope, const char *tensor,
                          const char *key, GError **error)
{
    g_autoptr(GArray) divisors = take_divisors(draft, rope, tensor, error);

    if (!divisors)
        return false;

    cJSON *list = cJSON_AddArrayToObject(rope->scaling, key);

    /* An array ignores the keys of its items. */
    for (guint i = 0; i < divisors->len; i++)
        qfs_json_add_real(list, "", g_array_index(divisors, float, i));
    return true;
}

static bool write_longrope(struct qfs_draft *draft, const struct rope *rope, GError **error)
{
    qfs_json_add_text(rope->scaling, "rope_type", "longrope");
    qfs_json_add_real(rope->scaling, "factor",
                      MAX((float)draft->dims[CONTEXT] / (float)rope->original, 1));
    qfs_json_add_count(rope->scaling, "original_max_position_embeddings", rope->original);
    return copy_if_given(draft, rope, "rope.scaling.attn_factor", "attention_factor", error) &&
           copy_divisors(draft, rope, short_tensor, "short_factor", error) &&
           copy_divisors(draft, rope, long_tensor, "long_factor", error);
}

/* `*write` is NULL for no scaling. As in llama.cpp, a factor with no type is linear. */
static bool choose_scaling(const struct qfs_draft *draft, const struct rope *rope,
                           scaling_fn **write, GError **error)
{
    g_autofree char *field = g_strconcat(draft->architecture->name, ".rope.scaling.type", NULL);
    g_autofree char *type = qfs_gguf_has(draft->container, field)
                                ? qfs_gguf_text(draft->container, field, error)
                                : g_strdup("linear");

    if (!type)
        return false;
    if (strcmp(type, "longrope") == 0 || qfs_draft_has(draft, long_tensor))
        *write = write_longrope;
    else if (strcmp(type, "yarn") == 0)
        *write = write_yarn;
    else if (strcmp(type, "linear") == 0 && rope->factor != 1)
        *write = write_linear;
    else if (strcmp(type, "linear") == 0 || strcmp(type, "none") == 0)
        *write = qfs_draft_has(draft, llama3_tensor) ? write_llama3 : NULL;
    else
        return qfs_fail(error, "its RoPE scaling \"%.100s\" is unknown", type);
    return true;
}

static bool read_rope(const struct qfs_draft *draft, struct rope *rope, GError **error)
{
    uint64_t head = draft->dims[HEAD];
    float older_factor;

    if (!qfs_draft_real(draft, "rope.freq_base", 10000, &rope->base, error) ||
        !qfs_draft_real(draft, "rope.scale_linear", 1, &older_factor, error) ||
        !qfs_draft_real(draft, "rope.scaling.factor", older_factor, &rope->factor, error) ||
        !qfs_draft_count(draft, "rope.dimension_count", (double)head, &rope->rotated, error) ||
        !qfs_draft_count(draft, "rope.scaling.original_context_length",
                         (double)draft->dims[CONTEXT], &rope->original, error))
        return false;
    if (rope->rotated % 2 != 0 || rope->rotated > head ||
        (rope->rotated < head && draft->architecture->rope != ROPE_PHI))
        return qfs_fail(error, "its RoPE turns %" PRIu64 " of the %" PRIu64 " values in a head",
                        rope->rotated, head);
    return true;
}

/* transformers multiplies by the size of a head and truncates, so the share must not fall short. */
static float rotated_share(uint64_t rotated, uint64_t head)
{
    float share = (float)rotated / (float)head;

    return (double)share * (double)head == (double)rotated ? share : nextafterf(share, 1);
}

bool qfs_draft_write_rope(struct qfs_draft *draft, GError **error)
{
    struct rope rope;
    scaling_fn *write;

    if (draft->architecture->rope == ROPE_NONE)
        return true;
    if (!read_rope(draft, &rope, error) || !choose_scaling(draft, &rope, &write, error))
        return false;
    if (draft->architecture->rope == ROPE_PHI) {
        if (write && write != write_longrope)
            return qfs_fail(error, "its RoPE is scaled, and not by LongRoPE");
        qfs_json_add_real(draft->config, "partial_rotary_factor",
                          rotated_share(rope.rotated, draft->dims[HEAD]));
        qfs_json_add_count(draft->config, "original_max_position_embeddings", rope.original);
    }
    /* Its class takes null for the scaling of the published models. */
    if (draft->architecture->rope == ROPE_GPT_OSS && !write)
        write = write_unscaled;
    qfs_json_add_real(draft->config, "rope_theta", rope.base);
    rope.scaling = write ? cJSON_CreateObject() : cJSON_CreateNull();
    cJSON_AddItemToObject(draft->config, "rope_scaling", rope.scaling);
    return !write || write(draft, &rope, error);
}

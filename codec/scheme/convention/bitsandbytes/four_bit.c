/*
 * bitsandbytes' NF4 and FP4. For a flattened tensor N, whose last group may be short:
 *
 *   N                                  two codes a byte, labelled with any dtype (quant_storage)
 *   N.absmax                           F32, one per group; U8 when nested
 *   N.quant_map                        the levels, which the library itself ignores
 *   N.nested_absmax, .nested_quant_map F32: a factor per group of groups, and 256 levels
 *   N.quant_state.bitsandbytes__TYPE   JSON with the shape and the group sizes
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/kernel/method.h"
#include "codec/scheme/setting_check.h"

#include <string.h>

#define STATE ".quant_state.bitsandbytes__"

enum {
    STATE_BYTES_MAX = 4096,
};

static cJSON *read_state(const struct qfs_stored *stored, GError **error)
{
    if (stored->size > STATE_BYTES_MAX)
        return qfs_null(qfs_fail(error, "its quant_state is longer than the limit of %d bytes",
                                 STATE_BYTES_MAX));

    g_autofree char *text =
        qfs_source_read_text(stored->source, stored->size, stored->offset, error);
    cJSON *state = text ? qfs_json_parse_python(text, stored->size, error) : NULL;

    return state ? state : qfs_null(qfs_fail_in(error, "quant_state: "));
}

/* `within` is the number of values in each member of the group. */
static bool read_group(const cJSON *state, const char *key, uint32_t within, uint32_t *group,
                       GError **error)
{
    uint64_t size;

    if (!qfs_json_count(qfs_json_get(state, key), &size) || size == 0 ||
        qfs_size_multiply(size, within) > QFS_GROUP_MAX)
        return qfs_fail(error, "the %s in its quant_state is missing or out of range", key);
    *group = (uint32_t)size;
    return true;
}

/* Finds the method, and its operands after the first. */
static bool claim_scales(struct qfs_plan *plan, const char *name, const cJSON *state,
                         enum qfs_bnb4_type type, struct qfs_method *method,
                         const struct qfs_stored **operands, GError **error)
{
    bool nested = qfs_json_get(state, "nested_blocksize") ||
                  qfs_container_find(plan->container, name, ".nested_absmax");
    uint32_t group;
    uint32_t nested_group;
    double offset;

    operands[1] = qfs_plan_require(plan, name, ".absmax", nested ? "U8" : "F32", error);
    if (!operands[1] || !read_group(state, "blocksize", 1, &group, error))
        return false;
    if (!nested) {
        *method = qfs_method_bnb4(type, group);
        return true;
    }
    operands[2] = qfs_plan_require(plan, name, ".nested_absmax", "F32", error);
    operands[3] =
        operands[2] ? qfs_plan_require(plan, name, ".nested_quant_map", "F32", error) : NULL;
    if (!operands[3] || !read_group(state, "nested_blocksize", group, &nested_group, error))
        return false;
    if (!qfs_json_number(qfs_json_get(state, "nested_offset"), &offset))
        return qfs_fail(error, "the nested_offset in its quant_state is missing");
    *method = qfs_method_bnb4_nested(type, group, nested_group, (float)offset);
    return true;
}

static bool claim(struct qfs_plan *plan, const char *name, const struct qfs_stored *stored_state,
                  const char *type_name, GError **error)
{
    bool is_nf4 = strcmp(type_name, "nf4") == 0;
    const struct qfs_stored *operands[QFS_OPERANDS_MAX] = {0};
    struct qfs_method method;
    struct qfs_shape shape;

    if (!is_nf4 && strcmp(type_name, "fp4") != 0)
        return qfs_fail(error, "the bitsandbytes type \"%s\" is not supported", type_name);

    g_autoptr(cJSON) state = read_state(stored_state, error);

    if (!state || !qfs_settings_check_layer(state, "bitsandbytes-state", "its quant_state", error))
        return false;
    if (g_strcmp0(qfs_json_string(qfs_json_get(state, "quant_type")), type_name) != 0)
        return qfs_fail(error, "the quant_type in its quant_state disagrees with the name's \"%s\"",
                        type_name);
    plan->quantized = true;
    qfs_plan_claim(plan, stored_state);
    operands[0] = qfs_plan_require(plan, name, "", NULL, error);
    return operands[0] && qfs_plan_require(plan, name, ".quant_map", NULL, error) &&
           qfs_shape_from_json(&shape, qfs_json_get(state, "shape"), error) &&
           claim_scales(plan, name, state, is_nf4 ? QFS_BNB4_NF4 : QFS_BNB4_FP4, &method, operands,
                        error) &&
           qfs_plan_add(plan, name, is_nf4 ? "nf4" : "fp4", &shape, &method, operands, 0, error);
}

bool qfs_scheme_bitsandbytes(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    const char *state = strstr(stored->name, STATE);
    g_autofree char *name = state ? g_strndup(stored->name, (gsize)(state - stored->name)) : NULL;

    return !state || claim(plan, name, stored, state + strlen(STATE), error) ||
           qfs_fail_in(error, "tensor \"%s\": ", name);
}

static bool has_state(const struct qfs_container *container, const char *name)
{
    return qfs_container_find(container, name, STATE "nf4") ||
           qfs_container_find(container, name, STATE "fp4");
}

/* Runs once every state has been seen, so that one of an unknown type is not called missing. */
bool qfs_scheme_bitsandbytes_orphan(struct qfs_plan *plan, const struct qfs_stored *stored,
                                    GError **error)
{
    static const char *const companions[] = {".absmax", ".quant_map", ".nested_absmax",
                                             ".nested_quant_map", NULL};
    g_autofree char *name = qfs_text_strip_suffix(stored->name, companions);

    if (name && qfs_container_find(plan->container, name, "") && !has_state(plan->container, name))
        return qfs_fail(error,
                        "tensor \"%s\": its companion \"%s" STATE "nf4\" (or fp4) is missing", name,
                        name);
    return true;
}

/*
 * What PersonaPlex's tools call "nf4". For a tensor N, flattened and padded to whole groups:
 *
 *   N                            U8, two codes a byte
 *   N.__scales__                 F16, one per group: the codes are symmetric INT4
 *   N.__shape__, N.__numel__     I64, the dimensions and their product; or, in place of both,
 *   N.__quant_state__            I64, at least four dimensions, the group size and the product
 *
 * Where bitsandbytes is installed, the writer instead stores true NF4 codes in groups of 64, with
 * N.__absmax__ for scales and only the dimensions in N.__quant_state__.
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/base/size.h"
#include "codec/kernel/method.h"

#include <inttypes.h>

#define SCALES ".__scales__"
#define SHAPE ".__shape__"
#define NUMEL ".__numel__"
#define STATE ".__quant_state__"
#define ABSMAX ".__absmax__"

enum {
    STATE_DIMS = 4,
    ABSMAX_GROUP = 64,
};

static bool claim_true_nf4(struct qfs_plan *plan, const char *name, const struct qfs_stored *codes,
                           const struct qfs_stored *absmax, GError **error)
{
    struct qfs_method method = qfs_method_bnb4(QFS_BNB4_NF4, ABSMAX_GROUP);
    struct qfs_record state;
    struct qfs_shape shape;

    if (!qfs_dtype_is(absmax->type, "F32"))
        return qfs_fail(
            error,
            "it is unrecoverable: its scales (__absmax__) were themselves quantized, and the "
            "writer discarded the second-level scales; quantize the original model again");
    return qfs_plan_record(plan, name, STATE, &state, error) &&
           qfs_record_shape(&state, state.count, &shape, error) &&
           qfs_plan_add(plan, name, "nf4", &shape, &method,
                        (const struct qfs_stored *[]){codes, absmax}, 0, error);
}

/* Reads either shape record. `group` is changed only by the one that states it. */
static bool read_shape(struct qfs_plan *plan, const char *name, struct qfs_shape *shape,
                       uint64_t *group, GError **error)
{
    struct qfs_record record;
    uint64_t values;

    if (qfs_container_find(plan->container, name, STATE)) {
        if (!qfs_plan_record(plan, name, STATE, &record, error))
            return false;
        if (record.count < STATE_DIMS + 2)
            return qfs_fail(
                error, "\"%s" STATE "\" is too short to hold a shape, a group size and a count",
                name);
        values = record.numbers[--record.count];
        *group = record.numbers[--record.count];
        qfs_plan_claim_any(plan, name, SHAPE);
        qfs_plan_claim_any(plan, name, NUMEL);
    } else if (!qfs_plan_record(plan, name, SHAPE, &record, error) ||
               !qfs_plan_number(plan, name, NUMEL, &values, error)) {
        return false;
    }
    return qfs_record_shape(&record, record.count, shape, error) &&
           qfs_plan_check_values(shape, values, error);
}

static bool claim_int4(struct qfs_plan *plan, const char *name, const struct qfs_stored *codes,
                       GError **error)
{
    const struct qfs_stored *scales = qfs_plan_require(plan, name, SCALES, "F16", error);
    struct qfs_shape shape;

    if (!scales)
        return false;

    uint64_t group = scales->values ? 2 * codes->size / scales->values : 0;

    if (!read_shape(plan, name, &shape, &group, error))
        return false;
    if (group == 0 || group > QFS_GROUP_MAX)
        return qfs_fail(error, "its group size of %" PRId64 " is outside the limit of 1 to %d",
                        (int64_t)group, QFS_GROUP_MAX);

    struct qfs_method method = qfs_method_int4((uint32_t)group);

    return qfs_plan_add(plan, name, "int4", &shape, &method,
                        (const struct qfs_stored *[]){codes, scales},
                        qfs_size_round_up(qfs_shape_values(&shape), group), error);
}

static bool claim(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_stored *codes = qfs_plan_require(plan, name, "", "U8", error);
    const struct qfs_stored *absmax = qfs_plan_claim_any(plan, name, ABSMAX);

    plan->quantized = true;
    if (!codes)
        return false;
    return absmax ? claim_true_nf4(plan, name, codes, absmax, error)
                  : claim_int4(plan, name, codes, error);
}

bool qfs_scheme_int4(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    static const char *const companions[] = {SCALES, SHAPE, NUMEL, STATE, ABSMAX, NULL};
    g_autofree char *name = qfs_text_strip_suffix(stored->name, companions);

    return !name || claim(plan, name, error) || qfs_fail_in(error, "tensor \"%s\": ", name);
}

/*
 * PersonaPlex's "turbo2bit". For a tensor N, flattened and padded to whole groups:
 *
 *   N.packed             U8, four codes a byte
 *   N.scales             F16, one per group
 *   N.gs, N.np2          I64, the group size and the power of two at or above it
 *   N.shape, N.numel     I64, the dimensions and their product
 *   N                    a placeholder, absent from real files
 */
#include "codec/scheme/convention/conventions.h"

#include "codec/kernel/method.h"

#include <inttypes.h>

static const char *const members[] = {".packed", ".scales", ".gs", ".np2",
                                      ".shape",  ".numel",  NULL};

/* Plain tensors and other conventions use some of these suffixes, so one or two prove nothing. */
static bool is_set(const struct qfs_container *container, const char *name)
{
    const struct qfs_stored *packed = qfs_container_find(container, name, ".packed");
    int present = 0;

    for (const char *const *member = members; *member; member++)
        present += qfs_container_find(container, name, *member) != NULL;
    return present > 3 || (packed && qfs_dtype_is(packed->type, "U8"));
}

static bool read_method(struct qfs_plan *plan, const char *name, struct qfs_method *method,
                        GError **error)
{
    uint64_t group;
    uint64_t width;

    if (!qfs_plan_number(plan, name, ".gs", &group, error) ||
        !qfs_plan_number(plan, name, ".np2", &width, error))
        return false;
    if (group == 0 || group % 4 != 0 || group > QFS_TRANSFORM_MAX)
        return qfs_fail(error,
                        "its group size (gs) of %" PRId64
                        " is not a multiple of 4 up to the limit of %d",
                        (int64_t)group, QFS_TRANSFORM_MAX);
    if (width != 1U << g_bit_storage(group - 1))
        return qfs_fail(error,
                        "its np2 of %" PRId64
                        " is not the power of two at or above its group size of %" PRIu64,
                        (int64_t)width, group);
    *method = qfs_method_turbo2((uint32_t)group, (uint32_t)width);
    return true;
}

static bool claim(struct qfs_plan *plan, const char *name, GError **error)
{
    const struct qfs_stored *codes = qfs_plan_require(plan, name, ".packed", "U8", error);
    const struct qfs_stored *scales =
        codes ? qfs_plan_require(plan, name, ".scales", "F16", error) : NULL;
    struct qfs_method method;
    struct qfs_record dims;
    struct qfs_shape shape;
    uint64_t values;

    plan->quantized = true;
    qfs_plan_claim_any(plan, name, "");
    return scales && read_method(plan, name, &method, error) &&
           qfs_plan_record(plan, name, ".shape", &dims, error) &&
           qfs_plan_number(plan, name, ".numel", &values, error) &&
           qfs_record_shape(&dims, dims.count, &shape, error) &&
           qfs_plan_check_values(&shape, values, error) &&
           qfs_plan_add(plan, name, "turbo2bit", &shape, &method,
                        (const struct qfs_stored *[]){codes, scales}, 0, error);
}

bool qfs_scheme_turbo2bit(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    g_autofree char *name = qfs_text_strip_suffix(stored->name, members);

    return !name || !is_set(plan->container, name) || claim(plan, name, error) ||
           qfs_fail_in(error, "tensor \"%s\": ", name);
}

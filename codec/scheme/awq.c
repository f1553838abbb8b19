#include "codec/scheme/scheme.h"

bool qfs_scheme_awq(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    return true;
}

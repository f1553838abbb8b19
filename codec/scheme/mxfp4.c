#include "codec/scheme/scheme.h"

bool qfs_scheme_mxfp4(struct qfs_plan *plan, const struct qfs_stored *stored, GError **error)
{
    return true;
}

/* bitsandbytes' row-wise INT8, which moshi stores too. */
#pragma once

#include "codec/scheme/plan.h"

/* Claims and adds the I8 matrix `name`, whose F32 scales are called `stem` + `suffix`. */
bool qfs_llm_int8_add(struct qfs_plan *plan, const char *name, const char *stem, const char *suffix,
                      const char *format, GError **error);

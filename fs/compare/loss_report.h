/* What `qfs quantize` and `qfs compare` both say of a model's losses. */
#pragma once

#include "codec/base/json.h"
#include "fs/compare/loss.h"

struct qfs_tensor_loss {
    const char *name, *format;
    struct qfs_loss loss;
};

/* Adds a number with five significant digits, or null if it is not finite. */
void qfs_report_add_rounded(cJSON *object, const char *key, double number);

/* Adds "relative_error" and "worst", for an array of struct qfs_tensor_loss, which it sorts. */
void qfs_report_add_losses(cJSON *report, GArray *tensors);

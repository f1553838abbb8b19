#include "fs/compare/loss_report.h"

#include "fs/output/report.h"

#include <math.h>

enum {
    WORST_SHOWN = 5,
};

void qfs_report_add_rounded(cJSON *object, const char *key, double number)
{
    g_autofree char *digits = g_strdup_printf("%.5g", number);

    cJSON_AddItemToObject(object, key,
                          isfinite(number) ? cJSON_CreateRaw(digits) : cJSON_CreateNull());
}

static int worst_first(const void *left, const void *right)
{
    double a = qfs_loss_relative_error(((const struct qfs_tensor_loss *)left)->loss);
    double b = qfs_loss_relative_error(((const struct qfs_tensor_loss *)right)->loss);

    return (a < b) - (a > b);
}

void qfs_report_add_losses(cJSON *report, GArray *tensors)
{
    struct qfs_loss total = {0};

    for (guint i = 0; i < tensors->len; i++)
        qfs_loss_add(&total, g_array_index(tensors, struct qfs_tensor_loss, i).loss);
    qfs_report_add_rounded(report, "relative_error", qfs_loss_relative_error(total));

    cJSON *worst = cJSON_AddArrayToObject(report, "worst");

    g_array_sort(tensors, worst_first);
    for (guint i = 0; i < MIN(tensors->len, WORST_SHOWN); i++) {
        const struct qfs_tensor_loss *tensor = &g_array_index(tensors, struct qfs_tensor_loss, i);
        cJSON *row = qfs_report_row(worst);

        qfs_json_add_text(row, "tensor", tensor->name);
        qfs_json_add_text(row, "format", tensor->format);
        qfs_report_add_rounded(row, "relative_error", qfs_loss_relative_error(tensor->loss));
    }
}

#include "fs/catalog/opened.h"
#include "fs/cli/command.h"
#include "fs/output/report.h"

#include <stdio.h>

static void add_tensor(cJSON *rows, const struct qfs_tensor *tensor, enum qfs_output float_type)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    cJSON *row = qfs_report_row(rows);

    qfs_shape_print(&tensor->shape, shape);
    qfs_json_add_text(row, "name", tensor->name);
    qfs_json_add_text(row, "format", tensor->format);
    qfs_json_add_text(row, "dtype", qfs_tensor_type(tensor, float_type)->name);
    cJSON_AddRawToObject(row, "shape", shape->str);
    qfs_json_add_count(row, "stored_bytes", tensor->stored_size);
    qfs_json_add_count(row, "view_bytes", qfs_tensor_size(tensor, float_type));
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(qfs_opened) opened = qfs_opened_new(arguments->operands[0], arguments->model, error);
    g_autoptr(cJSON) report = cJSON_CreateObject();

    if (!opened)
        return false;

    const struct qfs_view *view = opened->keyed->view;

    qfs_json_add_text(report, "model", arguments->operands[0]);
    qfs_json_add_text(report, "format", opened->model->format);
    qfs_json_add_text(report, "note", opened->model->notes->len ? opened->model->notes->str : NULL);
    qfs_json_add_count(report, "stored_bytes", opened->model->stored_size);
    qfs_json_add_count(report, "view_bytes", view->size);

    cJSON *rows = cJSON_AddArrayToObject(report, "tensors");

    for (guint i = 0; i < view->tensors->len; i++)
        add_tensor(rows, view->tensors->pdata[i], view->float_type);
    if (arguments->json) {
        qfs_report_json(report);
    } else {
        qfs_report_fields(report);
        putchar('\n');
        qfs_report_table(rows, (const char *const[]){"name", "format", "dtype", "shape",
                                                     "stored_bytes", "view_bytes", NULL});
    }
    return true;
}

const struct qfs_command qfs_command_inspect = {
    .name = "inspect",
    .operands = "MODEL",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "List the tensors in one model's view",
    .details = "MODEL is a .safetensors, .sft or .gguf file, any of a model's shards, or a folder\n"
               "that holds one model. Reads only headers, and needs no mount.",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_JSON,
    .run = run,
};

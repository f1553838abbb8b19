#include "fs/cli/command.h"
#include "fs/compare/measure.h"
#include "fs/compare/summary.h"
#include "fs/output/report.h"

#include <math.h>
#include <stdio.h>

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ONLY_COLUMNS COLUMNS("tensor", "shape", "format", "tied_to", "relative_error")

enum {
    BAR_WIDTH = 40,
};

static gboolean raw_names;

static const struct table {
    const char *key, *title;
    int rows_max;
    const char *const *columns;
} tables[] = {
    {"roles", "By role", 40,
     COLUMNS("role", "tensors", "a_bits_per_weight", "b_bits_per_weight", "relative_error")},
    {"layers", "By layer", 200, COLUMNS("layer", "relative_error", "chart")},
    {"worst", "The largest errors", 20, COLUMNS("tensor", "format", "relative_error")},
    {"only_in_a", "Only in A", 20, ONLY_COLUMNS},
    {"only_in_b", "Only in B", 20, ONLY_COLUMNS},
    {"unlike", "Of another shape or type", 20,
     COLUMNS("tensor", "a_shape", "a_format", "b_shape", "b_format")},
    {"not_finite", "With a NaN or an infinity that the other lacks", 20,
     COLUMNS("tensor", "values")},
    {"unequal_integers", "With unequal integers", 20, COLUMNS("tensor", "values")},
};

/* JSON has no infinity, so an unbounded error is null there. */
static double spell_out_error(cJSON *object)
{
    const cJSON *error = qfs_json_get(object, "relative_error");

    if (!cJSON_IsNull(error))
        return error ? g_ascii_strtod(error->valuestring, NULL) : 0;
    cJSON_ReplaceItemInObject(object, "relative_error", cJSON_CreateString("inf"));
    return INFINITY;
}

/* Gives each row a bar, which is whole for the largest finite error. */
static void add_chart(cJSON *rows)
{
    double largest = DBL_MIN;

    for (cJSON *row = rows->child; row; row = row->next) {
        double error = spell_out_error(row);

        if (isfinite(error))
            largest = MAX(largest, error);
    }
    for (cJSON *row = rows->child; row; row = row->next) {
        double error = spell_out_error(row);
        g_autofree char *bar = g_strnfill((gsize)lround(MIN(error / largest, 1) * BAR_WIDTH),
                                          isfinite(error) ? '#' : '!');

        qfs_json_add_text(row, "chart", bar);
    }
}

static void print_table(cJSON *report, const struct table *table)
{
    cJSON *rows = qfs_json_get(report, table->key);
    int more = 0;

    if (!rows->child)
        return;
    add_chart(rows);
    for (cJSON *row; (row = cJSON_GetArrayItem(rows, table->rows_max)); more++)
        cJSON_Delete(cJSON_DetachItemViaPointer(rows, row));
    printf("\n%s:\n", table->title);
    qfs_report_table(rows, table->columns);
    if (more)
        printf("and %d more, which --json lists\n", more);
}

static void print_report(cJSON *report)
{
    spell_out_error(report);
    qfs_report_fields(report);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        print_table(report, &tables[i]);
}

static bool check_common(const GArray *pairs, char *const *paths, GError **error)
{
    for (guint i = 0; i < pairs->len; i++) {
        enum qfs_match match = g_array_index(pairs, struct qfs_pair, i).match;

        if (match == QFS_MATCH_FLOATS || match == QFS_MATCH_BYTES)
            return true;
    }
    return qfs_fail(error,
                    "%s and %s have no tensor of the same name, shape and kind; `qfs inspect` "
                    "lists the tensors of each",
                    paths[QFS_ORIGINAL], paths[QFS_OTHER]);
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    char *const *paths = arguments->operands;
    /* Only in f32 are transposed matrices read without rounding. */
    struct qfs_model_options model_options = {raw_names, QFS_OUTPUT_F32};
    g_autoptr(qfs_opened) a = qfs_opened_new(paths[QFS_ORIGINAL], model_options, error);
    g_autoptr(qfs_opened) b = a ? qfs_opened_new(paths[QFS_OTHER], model_options, error) : NULL;
    g_autoptr(qfs_engine) engine = b ? qfs_engine_new(&arguments->engine, error) : NULL;

    if (!engine)
        return false;

    const struct qfs_opened *const models[QFS_SIDES] = {a, b};
    g_autoptr(GArray) pairs = qfs_pairs_match(models);
    g_autoptr(cJSON) report = cJSON_CreateObject();

    if (!check_common(pairs, paths, error) || !qfs_pairs_measure(pairs, models, engine, error))
        return false;
    qfs_json_add_text(report, "a", paths[QFS_ORIGINAL]);
    qfs_json_add_text(report, "b", paths[QFS_OTHER]);
    qfs_pairs_summarize(pairs, models, report);
    if (arguments->json)
        qfs_report_json(report);
    else
        print_report(report);
    return true;
}

static const GOptionEntry options[] = {
    {"raw-names", 0, 0, G_OPTION_ARG_NONE, &raw_names, "Match the stored names and row order"},
    {0},
};

const struct qfs_command qfs_command_compare = {
    .name = "compare",
    .operands = "A B",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Say how far model B is from its original, A",
    .details = "Both may be in any format. The relative error is the root of the squared error\n"
               "over A's squared weights, in the tensors that B has quantized or changed.\n\n"
               "Examples:\n"
               "  qfs compare ./Llama-3.2-1B quant/llama.gguf\n"
               "  qfs compare ./Llama-3.2-1B quant/llama-nf4 --json",
    .takes = QFS_TAKES_JSON | QFS_TAKES_DEVICE,
    .options = options,
    .run = run,
};

#include "codec/encode/output_options.h"
#include "codec/encode/output_types.h"
#include "codec/encode/profile.h"
#include "codec/model/files/name.h"
#include "fs/cli/command.h"
#include "fs/output/report.h"
#include "fs/quantize/job.h"
#include "fs/quantize/side_files.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

static struct {
    char *type, *profile, *output;
    char **keep;
    struct qfs_output_options numbers;
    gboolean pure, force, list_profiles;
} given;

static void list_profiles(bool as_json)
{
    static const char *const keys[] = {"profile", "under_1B", "1B_to_3B", "larger", NULL};
    g_autoptr(cJSON) rows = cJSON_CreateArray();

    for (const struct qfs_profile *profile = qfs_profiles; profile->name; profile++) {
        cJSON *row = qfs_report_row(rows);

        qfs_json_add_text(row, keys[0], profile->name);
        for (size_t size = 0; size < QFS_PROFILE_SIZES; size++) {
            g_autofree char *types =
                g_strjoin(", ", profile->types[size][0], profile->types[size][1], NULL);

            qfs_json_add_text(row, keys[size + 1], types);
        }
    }
    if (as_json)
        qfs_report_json(rows);
    else
        qfs_report_table(rows, keys);
}

static const struct qfs_profile *find_profile(const char *name)
{
    const struct qfs_profile *profile = qfs_profiles;

    while (profile->name && g_ascii_strcasecmp(profile->name, name) != 0)
        profile++;
    return profile->name ? profile : NULL;
}

static bool check_usage(const char *model, const char *type, GError **error)
{
    g_autofree char *types = qfs_output_types();
    struct qfs_model_name name;

    if (!model || !given.type == !given.profile)
        return qfs_fail_usage(error, "name a MODEL, and either --type or --profile");
    if (given.profile)
        return find_profile(given.profile) ||
               qfs_fail_usage(
                   error, "--profile %s: there is none of that name; --list-profiles shows them",
                   given.profile);
    if (!qfs_output_extension(type))
        return qfs_fail_usage(error, "--type %s: the types are %s", given.type, types);
    if (!given.output || strcmp(given.output, "-") == 0)
        return qfs_fail_usage(error, "name a file or a folder for the output with -o");
    if (qfs_model_name_parse(given.output, &name) &&
        !g_str_equal(name.type->extensions[0], qfs_output_extension(type)))
        return qfs_fail_usage(error, "-o %s: a file of type %s ends in %s", given.output, type,
                              qfs_output_extension(type));
    return true;
}

static bool run_job(struct qfs_quantize_job job, cJSON *reports, GError **error)
{
    cJSON *report = qfs_quantize_job_run(&job, error);

    return report && cJSON_AddItemToArray(reports, report);
}

/* Returns false on failure. `*is_new` says whether to remove it again if nothing comes of it. */
static bool make_folder(const char *path, bool *is_new, GError **error)
{
    *is_new = g_mkdir(path, 0777) == 0;
    return *is_new || errno == EEXIST || qfs_fail_errno(error, "%s: cannot make the folder", path);
}

static bool run_type(struct qfs_quantize_job job, cJSON *reports, GError **error)
{
    const char *extension = qfs_output_extension(job.request.type);
    g_autofree char *inside =
        g_strconcat(given.output, "/", job.source->model->weights_stem, extension, NULL);
    struct qfs_model_name name;
    bool is_new;

    if (qfs_model_name_parse(given.output, &name)) {
        job.path = given.output;
        return run_job(job, reports, error);
    }
    job.path = inside;
    job.in_own_folder = !g_str_equal(extension, ".gguf");
    if (!make_folder(given.output, &is_new, error))
        return false;

    bool ok = run_job(job, reports, error);

    if (!ok && is_new)
        g_rmdir(given.output);
    return ok;
}

static bool run_profile(struct qfs_quantize_job job, const char *model, cJSON *reports,
                        GError **error)
{
    const struct qfs_profile *profile = find_profile(given.profile);
    const GPtrArray *tensors = job.source->model->tensors;
    g_autofree char *absolute = g_canonicalize_filename(model, NULL);
    g_autofree char *file = g_path_get_basename(absolute);
    g_autofree char *stem = qfs_model_name_family(file);
    const char *folder = given.output ? given.output : ".";
    uint64_t parameters = 0;
    bool ok = make_folder(folder, &(bool){false}, error);

    for (guint i = 0; i < tensors->len; i++)
        parameters += qfs_shape_values(&((const struct qfs_tensor *)tensors->pdata[i])->shape);
    for (size_t i = 0; ok && i < QFS_PROFILE_TYPES; i++) {
        const char *shown = profile->types[qfs_profile_size(parameters)][i];
        g_autofree char *type = g_ascii_strdown(shown, -1);
        g_autofree char *name = g_strdup_printf("%s-%s-%s.gguf", stem, profile->name, shown);
        g_autofree char *path = qfs_path_join(folder, name);

        job.request.type = type;
        job.path = path;
        ok = run_job(job, reports, error);
    }
    return ok;
}

static void print_reports(const cJSON *reports, bool as_json)
{
    if (as_json && reports->child)
        qfs_report_json(given.profile ? reports : reports->child);
    for (const cJSON *report = reports->child; report && !as_json; report = report->next) {
        const cJSON *worst = qfs_json_get(report, "worst");

        qfs_report_fields(report);
        if (worst->child) {
            printf("\nThe largest errors:\n");
            qfs_report_table(worst,
                             (const char *const[]){"tensor", "format", "relative_error", NULL});
        }
        if (report->next)
            putchar('\n');
    }
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *model = arguments->operands[0];
    g_autofree char *type = given.type ? g_ascii_strdown(given.type, -1) : NULL;
    struct qfs_output_request request = {type, given.pure, given.keep};

    if (given.list_profiles) {
        list_profiles(arguments->json);
        return true;
    }
    if (!check_usage(model, type, error) ||
        !qfs_output_options_apply(&given.numbers, &request, error))
        return false;

    g_autoptr(qfs_opened) source = qfs_opened_for_quantizing(model, error);
    g_autoptr(GArray) documents = source ? qfs_side_files_read(source, error) : NULL;
    g_autoptr(qfs_engine) engine = documents ? qfs_engine_new(&arguments->engine, error) : NULL;

    if (!engine)
        return false;

    struct qfs_quantize_job job = {source, documents, engine, request, .force = given.force};
    g_autoptr(cJSON) reports = cJSON_CreateArray();
    bool ok =
        given.profile ? run_profile(job, model, reports, error) : run_type(job, reports, error);

    print_reports(reports, arguments->json);
    return ok;
}

static const GOptionEntry options[] = {
    {"type", 't', 0, G_OPTION_ARG_STRING, &given.type, "The format to write", "TYPE"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &given.output,
     "Write this .gguf or .safetensors file, or into this folder", "OUT"},
    {"keep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.keep, "Do not quantize matching tensors",
     "GLOB"},
    {"pure", 0, 0, G_OPTION_ARG_NONE, &given.pure, "Give every matrix of a mix its one main type"},
    {"group-size", 0, 0, G_OPTION_ARG_STRING, &given.numbers.group_size,
     "Let N values of a row share a scale", "N"},
    {"ratio", 0, 0, G_OPTION_ARG_STRING, &given.numbers.ratio,
     "The share of weights that are outliers, or are pruned", "R"},
    {"levels", 0, 0, G_OPTION_ARG_STRING, &given.numbers.levels,
     "Use N codebooks, each for what those before leave", "N"},
    {"profile", 0, 0, G_OPTION_ARG_STRING, &given.profile,
     "Write the types that suit a use, by the model's size", "NAME"},
    {"list-profiles", 0, 0, G_OPTION_ARG_NONE, &given.list_profiles, "Print the profiles"},
    {"force", 0, 0, G_OPTION_ARG_NONE, &given.force, "Replace files that exist"},
    {0},
};

const struct qfs_command qfs_command_quantize = {
    .name = "quantize",
    .operands = "MODEL --type TYPE -o OUT",
    .operands_max = 1,
    .summary = "Make a quantized model, in constant memory",
    .details =
        "Types:\n"
        "  safetensors  int4, turbo2bit (PersonaPlex); nf4 (bitsandbytes)\n"
        "               fp8, int8, w4a16, nvfp4, mxfp4 (compressed-tensors, for vLLM)\n"
        "  research     fp6_e2m3, fp6_e3m2, codebook, vq, outlier, prune (qfs's own layout)\n"
        "  GGUF         q2_k to q6_k, q4_0, q4_1, q5_0, q5_1, q8_0, f16\n"
        "               tq1_0, tq2_0 (ternary); q1_0 (binary)\n"
        "  GGUF mixes   q3_k_s, q3_k_m, q3_k_l, q4_k_s, q4_k_m, q5_k_s, q5_k_m\n\n"
        "Examples:\n"
        "  qfs quantize ./Llama-3.2-1B --type q4_k_m -o quant/llama.gguf\n"
        "  qfs quantize ./Llama-3.2-1B --type fp8 -o quant/llama-fp8\n"
        "  qfs quantize ./Llama-3.2-1B --type nf4 -o quant/llama-nf4\n"
        "  qfs quantize model.gguf --profile mobile -o quant",
    .takes = QFS_TAKES_JSON | QFS_TAKES_DEVICE,
    .options = options,
    .run = run,
};

#include "fs/cli/command.h"

#include "fs/memory/budget.h"
#include "fs/memory/processors.h"
#include "fs/output/log.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Threads also wait for the disk, so a small machine gets more of them than it has cores. */
    DEFAULT_THREADS_MIN = 4,
    THREADS_MAX = 256,
};

bool qfs_parse_size(const char *option, const char *text, uint64_t *size, GError **error)
{
    static const char units[] = "KMGT";
    char *rest;
    double amount = g_ascii_strtod(text, &rest);
    const char *unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;

    if (unit) {
        amount = ldexp(amount, 10 * (int)(unit - units + 1));
        rest += 1 + (g_ascii_tolower(rest[1]) == 'i');
    }
    if (!g_ascii_isdigit(*text) || amount >= 0x1p62 ||
        (*rest && g_ascii_strcasecmp(rest, "B") != 0))
        return qfs_fail_usage(error, "%s %s: a size looks like 0, 512K, 256M or 2G", option, text);
    *size = (uint64_t)amount;
    return true;
}

static bool parse_device(const char *text, struct qfs_engine_options *engine, GError **error)
{
    guint64 index;

    engine->cuda_index = QFS_GPU_ANY;
    if (!text || strcmp(text, "auto") == 0) {
        engine->device = QFS_DEVICE_AUTO;
    } else if (strcmp(text, "cpu") == 0) {
        engine->device = QFS_DEVICE_CPU;
    } else if (strcmp(text, "cuda") == 0) {
        engine->device = QFS_DEVICE_CUDA;
    } else if (g_str_has_prefix(text, "cuda:") &&
               g_ascii_string_to_unsigned(text + strlen("cuda:"), 10, 0, INT_MAX, &index, NULL)) {
        engine->device = QFS_DEVICE_CUDA;
        engine->cuda_index = (int)index;
    } else {
        return qfs_fail_usage(error, "--device %s: the device is auto, cpu, cuda or cuda:N", text);
    }
    return true;
}

static bool parse_float_type(const char *text, enum qfs_output *type, GError **error)
{
    for (unsigned i = 0; i < QFS_OUTPUT_TYPES; i++) {
        if (g_ascii_strcasecmp(text, qfs_output_name(i)) == 0) {
            *type = i;
            return true;
        }
    }
    return qfs_fail_usage(error, "--dtype %s: the type is bf16, f16 or f32", text);
}

static bool parse_engine(const char *device, const char *threads, struct qfs_engine_options *engine,
                         GError **error)
{
    guint64 count = MAX(qfs_processors_count(""), DEFAULT_THREADS_MIN);

    count = MIN(count, qfs_budget_threads(qfs_budget()));
    if (threads && !g_ascii_string_to_unsigned(threads, 10, 1, THREADS_MAX, &count, NULL))
        return qfs_fail_usage(error, "--threads %s: give a number from 1 to %d", threads,
                              THREADS_MAX);
    engine->threads = (unsigned)count;
    engine->cpu = qfs_cpu_select(g_getenv("QFS_CPU"));
    if (!engine->cpu)
        return qfs_fail_usage(error, "QFS_CPU=%s: the level is scalar, avx2, avx512 or neon",
                              g_getenv("QFS_CPU"));
    return parse_device(device, engine, error);
}

static bool parse(const struct qfs_command *command, int argc, char **argv,
                  struct qfs_arguments *arguments, GError **error)
{
    g_autofree char *program = g_strconcat("qfs ", command->name, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_autofree char *device = NULL;
    g_autofree char *threads = NULL;
    g_autofree char *dtype = NULL;
    gboolean json = FALSE;
    gboolean raw_names = FALSE;
    const GOptionEntry model_options[] = {
        {"raw-names", 0, 0, G_OPTION_ARG_NONE, &raw_names,
         "Keep the stored tensor names and row order"},
        {"dtype", 0, 0, G_OPTION_ARG_STRING, &dtype,
         "Decode floats to bf16 (the default), f16 or f32", "TYPE"},
        {0},
    };
    const GOptionEntry json_options[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON"},
                                         {0}};
    const GOptionEntry device_options[] = {
        {"device", 0, 0, G_OPTION_ARG_STRING, &device,
         "Decode on auto (the default), cpu, cuda or cuda:N", "DEVICE"},
        {"threads", 0, 0, G_OPTION_ARG_STRING, &threads,
         "Decode on N threads (default: one a core, at least 4)", "N"},
        {0},
    };
    const GOptionEntry operands[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->operands}, {0}};

    g_set_prgname(program);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, command->details);
    g_option_context_add_main_entries(context, operands, NULL);
    if (command->options)
        g_option_context_add_main_entries(context, command->options, NULL);
    if (command->takes & QFS_TAKES_DEVICE)
        g_option_context_add_main_entries(context, device_options, NULL);
    if (command->takes & QFS_TAKES_NAMES)
        g_option_context_add_main_entries(context, model_options, NULL);
    if (command->takes & QFS_TAKES_JSON)
        g_option_context_add_main_entries(context, json_options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;

    if (!arguments->operands)
        arguments->operands = g_new0(char *, 1);

    int count = (int)g_strv_length(arguments->operands);

    if (count < command->operands_min || count > command->operands_max)
        return qfs_fail_usage(error, "usage: %s %s", program, command->operands);
    arguments->json = json;
    arguments->model.raw_names = raw_names;
    if (dtype && !parse_float_type(dtype, &arguments->model.float_type, error))
        return false;
    return !(command->takes & QFS_TAKES_DEVICE) ||
           parse_engine(device, threads, &arguments->engine, error);
}

static bool flush_output(GError **error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           qfs_fail_errno(error, "cannot write to standard output");
}

enum qfs_exit qfs_command_main(const struct qfs_command *command, int argc, char **argv)
{
    struct qfs_arguments arguments = {0};
    g_autoptr(GError) error = NULL;
    bool done = parse(command, argc, argv, &arguments, &error) &&
                command->run(&arguments, &error) && flush_output(&error);

    g_strfreev(arguments.operands);
    if (done)
        return QFS_EXIT_DONE;
    if (error && error->domain == G_OPTION_ERROR) {
        qfs_log("%s (see `qfs %s --help`)", error->message, command->name);
        return QFS_EXIT_USAGE;
    }
    if (error)
        qfs_log("%s", error->message);
    return QFS_EXIT_FAILED;
}

#include "fs/catalog/opened.h"
#include "fs/cli/command.h"
#include "fs/cli/export_folder.h"
#include "fs/cli/export_view.h"

static char *output_path;

static bool export_file(const char *model, const struct qfs_arguments *arguments, GError **error)
{
    g_autoptr(qfs_opened) opened = qfs_opened_new(model, arguments->model, error);
    g_autoptr(qfs_engine) engine = opened ? qfs_engine_new(&arguments->engine, error) : NULL;
    g_autoptr(qfs_output_file) output =
        engine ? qfs_output_open(output_path, opened->sources, 0, error) : NULL;

    if (!output)
        return false;

    struct qfs_export export = {engine, qfs_progress_begin(opened->keyed->view->size)};
    bool ok = qfs_export_view(&export, output, opened->keyed->view, error);

    qfs_progress_end(&export.progress, export.written);
    return ok && qfs_output_commit(output, error);
}

static bool names_folder(const char *path)
{
    return g_str_has_suffix(path, "/") ||
           (!g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_DIR));
}

static bool run(const struct qfs_arguments *arguments, GError **error)
{
    const char *model = arguments->operands[0];

    if (!output_path)
        return qfs_fail_usage(
            error, "name the output with -o FILE or -o DIR/, or -o - for standard output");
    return names_folder(output_path) ? qfs_export_folder(model, output_path, arguments, error)
                                     : export_file(model, arguments, error);
}

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
     "Write to this file or folder, or to standard output for -", "FILE|DIR/"},
    {0},
};

const struct qfs_command qfs_command_export = {
    .name = "export",
    .operands = "MODEL -o FILE|DIR/",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Write a model's view as a real file, or its whole folder",
    .details = "The bytes are those that a mount shows; no FUSE is needed. FILE is replaced only\n"
               "once the new one is complete, and never if it is the model's own source.\n"
               "DIR/ gets the config and tokenizer too. It must be new or empty, and appears\n"
               "whole or not at all.\n\n"
               "Examples:\n  qfs export model-nf4.safetensors -o model-bf16.safetensors\n"
               "  qfs export model.gguf -o model-bf16/",
    .takes = QFS_TAKES_NAMES | QFS_TAKES_DEVICE,
    .options = options,
    .run = run,
};

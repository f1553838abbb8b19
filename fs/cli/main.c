#include "fs/cli/command.h"
#include "fs/cli/fstab.h"
#include "fs/cli/version.h"
#include "fs/output/log.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static const struct qfs_command *const commands[] = {
    &qfs_command_mount,    &qfs_command_unmount, &qfs_command_status, &qfs_command_ls,
    &qfs_command_inspect,  &qfs_command_export,  &qfs_command_warm,   &qfs_command_bench,
    &qfs_command_quantize, &qfs_command_compare,
};

static void print_usage(FILE *stream)
{
    fprintf(stream,
            "Usage: qfs COMMAND [OPTION...]\n\n"
            "Shows quantized models as plain bf16 safetensors files, decoded as they are read.\n\n"
            "Commands:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(stream, "\nExample:\n  qfs mount ./quant /mnt/models\n\n"
                    "`qfs COMMAND --help` describes a command, and `qfs --version` this build.\n"
                    "Exit status: 0 done, 1 failed, 2 wrong usage.\n");
}

/* Each open model holds a descriptor for each of its shards. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    /* Only the character set: numbers and messages are the same everywhere. */
    setlocale(LC_CTYPE, "C.UTF-8");
    raise_descriptor_limit();

    if (g_str_has_prefix(program_invocation_short_name, "mount."))
        return (int)qfs_fstab_main(argc, argv);
    if (argc < 2) {
        print_usage(stderr);
        return QFS_EXIT_USAGE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return (int)qfs_command_main(commands[i], argc - 1, argv + 1);
        if (argc == 3 && strcmp(argv[1], "help") == 0 && strcmp(argv[2], commands[i]->name) == 0)
            return (int)qfs_command_main(commands[i], 2, (char *[]){argv[2], "--help", NULL});
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
    } else if (strcmp(argv[1], "--version") == 0) {
        qfs_version_print();
    } else {
        qfs_log("there is no command \"%s\" (see `qfs --help`)", argv[1]);
        return QFS_EXIT_USAGE;
    }
    return QFS_EXIT_DONE;
}

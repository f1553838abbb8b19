/* What every command has in common: its help, its arguments and its exit status. */
#pragma once

#include "codec/model/model.h"
#include "fs/read/engine.h"

enum qfs_exit {
    QFS_EXIT_DONE,
    QFS_EXIT_FAILED,
    QFS_EXIT_USAGE,
};

/* Options that several commands take. */
enum qfs_takes {
    QFS_TAKES_JSON = 1,   /* --json */
    QFS_TAKES_DEVICE = 2, /* --device and --threads, and QFS_CPU from the environment */
    QFS_TAKES_NAMES = 4,  /* --raw-names and --dtype */
};

struct qfs_arguments {
    char **operands; /* as many as the command asks for; ends with NULL */
    bool json;
    struct qfs_model_options model;
    struct qfs_engine_options engine;
};

struct qfs_command {
    const char *name;
    const char *operands; /* for the usage line */
    int operands_min, operands_max;
    const char *summary;         /* one line */
    const char *details;         /* the end of its --help */
    unsigned takes;              /* of enum qfs_takes */
    const GOptionEntry *options; /* its own; may be NULL */
    /* Fails with a G_OPTION_ERROR for wrong usage, and with no error if it has said why itself. */
    bool (*run)(const struct qfs_arguments *arguments, GError **error);
};

extern const struct qfs_command qfs_command_mount, qfs_command_unmount, qfs_command_status,
    qfs_command_ls, qfs_command_inspect, qfs_command_export, qfs_command_warm, qfs_command_bench,
    qfs_command_quantize, qfs_command_compare;

/* Parses the arguments after the command's name in `argv[0]`, runs it and reports any error. */
enum qfs_exit qfs_command_main(const struct qfs_command *command, int argc, char **argv);

/* Parses the value of `option`: bytes, or K, M, G or T in powers of 1024. */
bool qfs_parse_size(const char *option, const char *text, uint64_t *size, GError **error);

/* A file that a command writes: it appears whole or not at all, however the command ends. */
#pragma once

#include "codec/base/source.h"

enum qfs_output_flags {
    QFS_OUTPUT_SEEKS = 1,  /* it must be a regular file */
    QFS_OUTPUT_IS_NEW = 2, /* it must replace nothing */
};

struct qfs_output_file {
    int fd;
    unsigned flags;
    char *path;      /* for messages */
    char *target;    /* what commit renames over; NULL for a stream, which is written directly */
    char *temporary; /* the name that the unfinished file has, or will have for a moment */
    bool named;      /* whether it has that name now */
    _Atomic size_t unstarted; /* bytes that the disk has not been asked to write */
};

/* `path` may be "-" for standard output. Fails if it is one of `sources`, under whatever name. */
struct qfs_output_file *qfs_output_open(const char *path, const struct qfs_sources *sources,
                                        unsigned flags, GError **error);

/* A new file that is made in `folder`, and will be named `target`. Messages call it `path`. */
struct qfs_output_file *qfs_output_open_in(const char *folder, const char *path, const char *target,
                                           mode_t mode, GError **error);

bool qfs_output_write(struct qfs_output_file *output, const void *bytes, size_t size,
                      GError **error);

/* Gives it its size, so that a full disk shows at once. What is never written is zero. */
bool qfs_output_reserve(struct qfs_output_file *output, uint64_t size, GError **error);

/* Any thread may call this. */
bool qfs_output_write_at(struct qfs_output_file *output, const void *bytes, size_t size,
                         uint64_t offset, GError **error);

/* Puts the file on the disk. */
bool qfs_output_flush(struct qfs_output_file *output, GError **error);

/* Gives a file that has been flushed its name. */
bool qfs_output_give_name(struct qfs_output_file *output, GError **error);

/* Puts the names in a folder on the disk. Sets errno on failure. */
bool qfs_output_flush_names(const char *folder);

/* All three of those, in that order. Once the file is in place it has succeeded, come what may. */
bool qfs_output_commit(struct qfs_output_file *output, GError **error);

/* Discards the file unless it was committed. */
void qfs_output_free(struct qfs_output_file *output);

typedef struct qfs_output_file qfs_output_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_output_file, qfs_output_free)

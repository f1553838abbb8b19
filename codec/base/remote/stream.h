/* One descriptor of a file on a remote store, which is read from front to back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum qfs_store_kind {
    QFS_STORE_LOCAL,
    QFS_STORE_FUSE,
    QFS_STORE_NETWORK, /* the kernel is its client */
};

/* What a store does between two reads. Later values are the surer ones. */
enum qfs_store_habit {
    QFS_STORE_UNKNOWN,
    QFS_STORE_WAITS,       /* each read is a round trip, so several should be in flight */
    QFS_STORE_READS_AHEAD, /* reading on is cheap, and a seek throws away what it had fetched */
};

/* Whether the file of `fd` still has the bytes that it had at `stat`. */
typedef bool qfs_unchanged_fn(int fd, const struct stat *stat);

/* It may ask the store. */
enum qfs_store_kind qfs_store_kind_of(int fd);

/* Opens the file of `fd` once more, so that the store keeps a position for it. Or returns -1. */
int qfs_remote_stream_open(int fd, enum qfs_store_kind kind);

/*
 * Reads all of a range. It begins at a page, as does `buffer`, which has room for whole pages. Only
 * the file's last range may end within a page. If `habit` is unknown, this tries to find it out.
 */
bool qfs_remote_stream_read(int stream, char *buffer, uint64_t size, uint64_t offset,
                            enum qfs_store_habit *habit);

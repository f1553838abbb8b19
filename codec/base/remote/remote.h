/*
 * Reads ahead in a file on a remote store, where each seek and each question costs a round trip.
 * What is requested is fetched in chunks, in the order of the file, by a few *streams*: threads
 * with a descriptor each. A chunk is handed out only once the file has been seen unchanged after
 * it was read, so its readers need not ask again.
 *
 * All of this only saves time: whatever it lacks, or fails to fetch, the caller reads for itself.
 * Files share memory but no threads, and no lock is held while the store is asked. Thread-safe.
 */
#pragma once

#include "codec/base/remote/stream.h"

#include <stddef.h>

struct qfs_remote;

/* `fd` must stay open until qfs_remote_close(). Returns NULL if there is too little memory. */
struct qfs_remote *qfs_remote_new(int fd, const struct stat *stat, enum qfs_store_kind kind,
                                  qfs_unchanged_fn *is_unchanged);

/* No other call may be under way. It does not wait for the streams. */
void qfs_remote_close(struct qfs_remote *remote);

/* Says that a range will be read, after those that were requested before. Returns at once. */
void qfs_remote_request(struct qfs_remote *remote, uint64_t offset, uint64_t size);

/* Copies as much of the start of a range as was requested, waiting for it, and returns how much. */
size_t qfs_remote_read(struct qfs_remote *remote, void *buffer, size_t size, uint64_t offset);

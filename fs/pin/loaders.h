/*
 * Tells a loader from a program that wants only a header. safetensors, under PyTorch, maps a file
 * for its header, and while it holds that it opens the file again for the tensors. Not thread-safe.
 */
#pragma once

#include "fs/tree/nodes.h"

#include <fuse_lowlevel.h>

/* Why a view is not pinned, if nothing else is against it. */
#define QFS_NO_LOADER "no loader has opened it"

/* An open that has its handle, and has not been answered. */
struct qfs_open {
    fuse_req_t request;
    uint64_t node, handle;
    pid_t thread; /* 0 if it is in a PID namespace that qfs cannot see into */
    bool is_pull, is_resent;
    bool can_be_repeated; /* ESTALE would make the kernel try again, and not fail the call */
};

enum {
    QFS_RECENT_OPENS = 256,
};

/* It starts as all zeros. */
struct qfs_loaders {
    struct qfs_recent_open {
        uint64_t inode, handle;
        pid_t thread;
        gint64 time;
    } recent[QFS_RECENT_OPENS];
    unsigned count;
};

/* Notes an open of a view. If its thread has that view open already, returns that handle, else 0.
 */
uint64_t qfs_loaders_note(struct qfs_loaders *loaders, struct qfs_nodes *nodes,
                          const struct qfs_open *open);

/*
 * Whether the thread of an open has the view mapped, through `first_handle`. This may wait for that
 * thread's process, and so for requests.
 */
bool qfs_loaders_confirm(struct qfs_nodes *nodes, const struct qfs_open *open,
                         uint64_t first_handle);

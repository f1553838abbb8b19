/* What the FUSE handlers share. */
#pragma once

#include "fs/ahead/ahead.h"
#include "fs/pin/pins.h"
#include "fs/read/reader.h"
#include "fs/tree/races.h"
#include "fs/tree/tree.h"

#include <fuse_lowlevel.h>

struct qfs_server {
    /* The supervisor sets these. */
    const char *store_path;
    struct qfs_store *store;
    struct qfs_entry *root;
    struct qfs_pin_space *pin_space;
    bool is_handed_over; /* another program has mounted it, and passed the descriptor */
    unsigned max_read;   /* the mount option, or 0 */
    pid_t supervisor;

    /* Each worker has its own of the rest. */
    unsigned restarts;
    struct qfs_engine *engine;
    struct qfs_nodes *nodes;
    struct qfs_ahead *ahead;
    struct qfs_races *races;
    struct qfs_pins *pins;
    struct qfs_loop *loop;
    bool is_stuck; /* it has stopped, but for threads that the store keeps; nothing may be freed */

    pthread_mutex_t lock;  /* of the next two */
    GHashTable *snapshots; /* an open directory's handle to the entries that it is listing */
    struct stat root_stat; /* the last that the store gave; all zero before the first */

    _Atomic uint64_t first_folder_handle; /* that this worker gave out; 0 until then */
    _Atomic uint64_t served_bytes;
    _Atomic uint64_t read_errors;
};

/* The reader of a thread that serves requests. */
extern _Thread_local struct qfs_reader *qfs_thread_reader;

/* The number of that thread's request: even, and the same if a new worker is sent it again. */
extern _Thread_local uint64_t qfs_thread_request;
extern _Thread_local bool qfs_thread_request_is_resent;

/* This thread answers for the root when the store does not, with what was last known. */
extern _Thread_local bool qfs_thread_avoids_store;

/* The entry that a request is about. If there is none, answers the request and returns NULL. */
struct qfs_entry *qfs_server_entry(fuse_req_t request, fuse_ino_t node);

/* Does nothing if there is no such handle. */
void qfs_server_close(struct qfs_server *server, uint64_t inode, uint64_t handle);

/* Answers with the errno of an error. After ESTALE, the kernel tries the system call once more. */
void qfs_server_reply_error(fuse_req_t request, const GError *error);

qfs_pins_answer_fn qfs_file_answer_open;

/* Each fills in its share of the handlers. */
void qfs_directory_handlers(struct fuse_lowlevel_ops *handlers);
void qfs_file_handlers(struct fuse_lowlevel_ops *handlers);
void qfs_status_handlers(struct fuse_lowlevel_ops *handlers);

/* Why the GPU is not doing the work, and whether it is worth asking again. */
#pragma once

#include <stdbool.h>

enum {
    QFS_GPU_TEXT_MAX = 256,
};

enum qfs_fault_kind {
    QFS_FAULT_NONE,
    QFS_FAULT_ABSENT, /* there is no GPU, which is no news to the user */
    QFS_FAULT_BUSY,   /* another program needs the card for now */
    QFS_FAULT_BROKEN,
};

/* Starts zeroed. */
struct qfs_fault {
    enum qfs_fault_kind kind;
    char text[QFS_GPU_TEXT_MAX];
};

/* Records a fault unless one is recorded already: later ones are its echoes. Returns false. */
__attribute__((format(printf, 3, 4))) bool
qfs_fault_set(struct qfs_fault *fault, enum qfs_fault_kind kind, const char *format, ...);

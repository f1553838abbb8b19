/* The back end of a build without the toolkit. It finds no card, so nothing else is called. */
#include "gpu/backend.h"

static bool count_none(int *count, struct qfs_fault *fault)
{
    return qfs_fault_set(fault, QFS_FAULT_ABSENT,
                         "this qfs was built without CUDA; rebuild it with CUDA 12 or later");
}

const struct qfs_backend qfs_backend_cuda = {.count = count_none};

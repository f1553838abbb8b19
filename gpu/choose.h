/* Chooses a card. The model's server has the first claim to it. */
#pragma once

#include "gpu/backend.h"

enum {
    QFS_GPU_ANY = -1,
};

/* A card with less free memory than this is nearly full. */
#define QFS_CARD_SPARE_BYTES ((size_t)2 << 30)

struct qfs_choice {
    int index;
    struct qfs_card card;
};

/*
 * Opens card `wanted` of `count`, or for QFS_GPU_ANY the first that will do. One that is nearly
 * full or in exclusive mode will do only if a GPU is `required` and there is no other. On failure
 * nothing is left open.
 */
bool qfs_choose_card(const struct qfs_backend *backend, int count, int wanted, bool required,
                     struct qfs_choice *choice, struct qfs_fault *fault);

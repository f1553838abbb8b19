/*
 * Where a mount keeps its pinned views: a private tmpfs of huge pages, whose files the kernel can
 * serve with no daemon. The supervisor makes it, and every worker inherits it.
 */
#pragma once

#include "codec/base/error.h"

struct qfs_pin_space {
    int tmpfs;      /* it appears in no mount table */
    int connection; /* the mount's /dev/fuse */
    GError *problem;
};

struct qfs_pin_space *qfs_pin_space_new(bool is_turned_off);
void qfs_pin_space_free(struct qfs_pin_space *space);

/* Call it after INIT, to find out whether the kernel will pass opens through. */
void qfs_pin_space_attach(struct qfs_pin_space *space, int connection);

/* Why nothing can be pinned, or NULL. */
const char *qfs_pin_space_problem(const struct qfs_pin_space *space);

/* An empty file. It has no name, and is freed when nothing has it open or mapped. */
int qfs_pin_space_create(const struct qfs_pin_space *space, GError **error);

/* A backing id above all that have been given out, which is free again; or 0. */
int qfs_pin_space_probe(const struct qfs_pin_space *space, GError **error);

typedef struct qfs_pin_space qfs_pin_space;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_pin_space, qfs_pin_space_free)

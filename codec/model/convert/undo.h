/*
 * The edits of architecture/edits.c, backwards. They are first made to stand-ins and logged with
 * the shapes that they met. The log is then read from its end, over the values of the model's
 * tensors.
 */
#pragma once

#include "codec/model/architecture/name_mapper.h"
#include "codec/tensor/selection.h"

struct qfs_logged_edit {
    const struct qfs_undoing *undoing; /* NULL if it is a rule's taking of a stored tensor */
    double arguments[3];
    struct qfs_shape before; /* of the last tensor */
    struct qfs_shape other;  /* of the one that it was joined to */
    void *stored;            /* the caller's, for a taking */
    uint64_t expert;
};

/* Makes a rule's edits to the last of the mapper's tensors, and adds them to `log`. */
bool qfs_undo_log(struct qfs_name_mapper *mapper, const char *edits, GArray *log, GError **error);

/* What stands for one of the mapper's tensors on the way back. */
struct qfs_undone {
    const struct qfs_selection *values; /* NULL if the model lacks the tensor */
    uint64_t first;  /* where they begin in the stored tensor, or in one expert */
    bool is_made_up; /* the file holds none of them */
};

/* Undoes an edit of the last in `stack`. If it was a join, the stack grows by one. */
void qfs_undo(const struct qfs_logged_edit *edit, GArray *stack, GPtrArray *selections);

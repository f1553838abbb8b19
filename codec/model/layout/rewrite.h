/*
 * Rewrites a model's tensors by a table of rules. Each tensor follows the first rule that matches
 * it, and stays as it is if none does. Only names, shapes and recipes change: nothing is decoded
 * but the few vectors that a rule has to check.
 *
 * The tensors whose names differ only in the number are a *series*. All series of one table must
 * count from 0 to the same number, with no gap.
 */
#pragma once

#include "codec/model/layout/edit.h"

struct qfs_clues;

enum qfs_action {
    QFS_RENAME,
    QFS_UNSTACK,    /* each matrix of a stack becomes a tensor, and `to` has its number */
    QFS_DROP_ZEROS, /* it must be all zeros, and goes */
    QFS_REFUSE,     /* `to` says what is wrong with the tensor */

    /* These make one tensor of a series. */
    QFS_STACK,    /* along a new first dimension */
    QFS_JOIN,     /* along the first dimension */
    QFS_KEEP_ONE, /* they must be equal */

    /* These make one tensor of two. */
    QFS_FUSE,       /* each matrix gets the rows of the other's below its own */
    QFS_INTERLEAVE, /* the two give a column each in turn */
};

/* The patterns are those of pattern.h. A table ends with a rule that has none. */
struct qfs_rewrite_rule {
    const char *from;
    const char *to; /* NULL to keep the name */
    enum qfs_action action;
    unsigned edits;       /* of enum qfs_edit, for the result */
    const char *with;     /* the second of two tensors */
    const char *first_to; /* unless NULL: the name of number 0, and the others count from 0 */
    bool (*only_if)(const struct qfs_clues *clues, const struct qfs_tensor *tensor);
};

/*
 * Replaces `*tensors` with a new array if any rule matches, and drops its reference to the old one,
 * whose tensors are not changed. `clues` is only handed to the rules.
 */
bool qfs_rewrite(GPtrArray **tensors, const struct qfs_rewrite_rule *rules,
                 const struct qfs_clues *clues, GError **error);

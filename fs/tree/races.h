/*
 * The kernel opens a file in two requests, a look-up and an open, and the store may change between
 * them. Told ESTALE, it starts again, but only once. So for a path on which an open has just lost
 * that race, look-ups hold what they find open until the second try has had time. Thread-safe.
 */
#pragma once

#include "fs/tree/nodes.h"

struct qfs_races;

struct qfs_races *qfs_races_new(struct qfs_nodes *nodes);
void qfs_races_free(struct qfs_races *races);

void qfs_races_note_loss(struct qfs_races *races, const struct qfs_entry *entry);

/*
 * Says that a `thread` has been told ESTALE, about an `entry` or NULL. The thread is 0 if it is in
 * a PID namespace that qfs cannot see into.
 */
void qfs_races_note_retry(struct qfs_races *races, pid_t thread, const struct qfs_entry *entry);

/* Call it once for each open. Unless it returns true, ESTALE would not reach the program. */
bool qfs_races_may_be_retry(struct qfs_races *races, pid_t thread, const struct qfs_entry *entry);

bool qfs_races_is_contested(struct qfs_races *races, const struct qfs_entry *entry);

/* For the `request` of a look-up, and a file that has a node. Returns false if it has changed. */
bool qfs_races_hold(struct qfs_races *races, struct qfs_entry *file, uint64_t request);

/* Forgets the losses, and closes the files, that have had their time. */
void qfs_races_sweep(struct qfs_races *races);

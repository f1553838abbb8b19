/*
 * Keeps one request, or one model, from killing worker after worker. The kernel repeats a dead
 * worker's requests, and their callers cannot even be killed until they are answered.
 *
 * A worker that follows a death at first does one task at a time, and notes each in memory that
 * outlives it. A task that is begun again and again and never ended is the cause, and no other is
 * blamed with it. A crash also counts against the model that its thread was working on, so that one
 * which comes after the reply is not missed.
 */
#pragma once

#include "codec/base/source.h"

/* For the supervisor, before it forks. Without this call, nothing is ever set aside. */
bool qfs_quarantine_share(GError **error);

/* Each worker calls this before it starts any thread. */
void qfs_quarantine_start(bool follows_death);

/* Meanwhile only tasks may parse: any other parse would be blamed for the death that one causes. */
bool qfs_quarantine_is_wary(void);

/*
 * A task is all of a request, reply included, or work that is done for one on another thread. Its
 * `number` is the same in every worker. Returns false if it has killed too many, and must fail
 * without being tried. It must be ended in either case.
 */
bool qfs_quarantine_begin_task(uint64_t number, bool is_repeated);
void qfs_quarantine_end_task(void);

/* Says which model, by its first file, the rest of a task works on. Fails if it is set aside. */
bool qfs_quarantine_enter(const struct qfs_source *model, GError **error);

/* Parses are watched apart, since one task may run many. One that has begun must be ended. */
bool qfs_quarantine_begin_parse(const struct qfs_source *model, GError **error);
void qfs_quarantine_end_parse(void);

bool qfs_quarantine_holds(const struct qfs_source *model);

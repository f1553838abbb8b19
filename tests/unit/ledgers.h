/* The two ends of a ledger, in one process. */
#pragma once

#include "fs/supervisor/ledger.h"

struct ledgers {
    struct qfs_ledger supervisor, worker;
};

struct ledgers ledgers_make(void);
void ledgers_clear(struct ledgers *ledgers);

/* Takes in what the worker has sent, and counts the supervisor's records of one table. */
unsigned ledgers_count(struct ledgers *ledgers, enum qfs_ledger_table table);

/* Gives the worker's end a copy of the records and their descriptors, as fork() would. */
void ledgers_fork(struct ledgers *ledgers);

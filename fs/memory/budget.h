/*
 * How a process shares out the memory that the machine and its cgroup allow it. Each cache gets a
 * fixed share. Pins and running ahead draw on what is free beyond those. Thread-safe.
 */
#pragma once

#include "fs/memory/free_memory.h"

struct qfs_budget {
    uint64_t blocks;   /* the block cache, unless the user gives a size */
    uint64_t operands; /* the operand cache */
    uint64_t scratch;  /* the buffers of the threads that decode, unless the user gives a number */
    uint64_t parses;   /* parsed models that nobody has open */
    uint64_t remote;   /* what is read ahead from remote stores, in place of their pages */
    uint64_t reserve;  /* what the process may yet need for itself, and others must leave */
};

/* The shares of a `limit`; see struct qfs_free_memory. */
struct qfs_budget qfs_budget_divide(uint64_t limit);

/* The most threads that `scratch` has room for; at least one. */
unsigned qfs_budget_threads(const struct qfs_budget *shares);

/* This process's, as of its first call. */
const struct qfs_budget *qfs_budget(void);

/* What is free now, less the reserve and what has been promised. */
struct qfs_free_memory qfs_budget_spare(void);

/* Counts memory as taken before it has been touched. A negative amount takes a promise back. */
void qfs_budget_promise(int64_t bytes);

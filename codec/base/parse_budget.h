/*
 * Bounds the memory of parses that run side by side. Any number of small ones may run, but one that
 * grows large waits until no other large one is running.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts counting for this thread. */
void qfs_parse_budget_begin(void);

/* For parsers: announces roughly how many bytes are about to be allocated. May wait. */
void qfs_parse_budget_add(uint64_t bytes);

/* Returns the bytes that were announced. */
uint64_t qfs_parse_budget_end(void);

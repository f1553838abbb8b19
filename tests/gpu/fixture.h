/* A qfs_gpu over the double, for the tests of its logic. */
#pragma once

#include "tests/gpu/double.h"
#include "tests/gpu/support.h"

enum {
    COST_MS = 1000, /* of a card, until it has been timed */
    NEVER_MS = 3600 * 1000,
};

/* The instance under test, which fixture_stop() frees. */
extern struct qfs_gpu *gpu;
extern atomic_uint log_lines;

void fixture_make(int index, int64_t idle_ms, int64_t retry_ms);

/* Makes an instance that never idles or retries, and requires its card. */
void fixture_run(void);

/* Expects the card to have been released. The double keeps its settings and counts. */
void fixture_stop(void);

/* Claims the card for CLAIMER, and waits for the outcome. Returns whether the GPU is in use. */
bool settle(void);

bool state_has(const char *text);

/* Whether the log has exactly one line, with this text in it. */
bool logged_once(const char *text);

/* Runs a test from a fresh double, and returns 1, since a failure ends the program. */
#define RUN_TEST(test) fixture_test(#test, test)
unsigned fixture_test(const char *name, void (*test)(void));

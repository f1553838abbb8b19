/*
 * Patterns for the names of tensors. Each wildcard may stand once in a pattern:
 *
 *   *   any text, as little as will do
 *   ?   a word, which is all the text up to the next dot
 *   #   a whole number
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What the wildcards stood for. The texts lie within the name. */
struct qfs_capture {
    struct qfs_capture_text {
        const char *start;
        size_t length;
    } text, word;
    uint64_t number;
};

bool qfs_pattern_matches(const char *pattern, const char *name, struct qfs_capture *capture);

/* The name that a pattern gives for a capture, but with another number. */
char *qfs_pattern_fill(const char *pattern, const struct qfs_capture *capture, uint64_t number);

/* Orders captures by their texts alone. */
int qfs_capture_compare(const struct qfs_capture *a, const struct qfs_capture *b);

/* Whether a list with a space between its words has this one, which may be NULL. */
bool qfs_words_include(const char *words, const char *word);

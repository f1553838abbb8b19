/*
 * Arithmetic in the rows of a table, such as "(heads + 2 * key_heads) * head". It has C's
 * ?: || && == != <= >= < > + - * / % ! and parentheses, on doubles. What names and calls mean is up
 * to the caller. Formulas are part of the program, and never come from a file.
 */
#pragma once

#include "codec/base/error.h"

/* A name, and the text of its arguments, which are none if no parentheses follow it. */
struct qfs_call {
    char *name;
    char **arguments;
    unsigned count;
};

/* Reads one from the start of `text`, and returns what follows. */
const char *qfs_call_parse(struct qfs_call *call, const char *text);
void qfs_call_clear(struct qfs_call *call);

typedef struct qfs_call qfs_call;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_call, qfs_call_clear)

/* Splits at the commas that are outside parentheses. NULL is an empty list. */
char **qfs_formula_split(const char *list);

typedef bool qfs_call_fn(void *context, const struct qfs_call *call, double *value, GError **error);

/* As in C, the side of ?:, && or || that does not count is not evaluated. */
bool qfs_formula_evaluate(const char *formula, qfs_call_fn *resolve, void *context, double *value,
                          GError **error);

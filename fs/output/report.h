/* Commands build their report once, as JSON, and it is printed either so or as a table. */
#pragma once

#include "codec/base/json.h"

void qfs_report_json(const cJSON *report);

/*
 * Prints an array of objects as aligned columns. `keys` ends with NULL. Here and below, a number
 * whose key ends in "_bytes" is shown as a size, and with "_bytes_per_second" as a speed.
 */
void qfs_report_table(const cJSON *rows, const char *const *keys);

/* Prints the members of an object that are neither arrays nor null, one to a line. */
void qfs_report_fields(const cJSON *object);

/* Appends a new object to an array. */
cJSON *qfs_report_row(cJSON *rows);

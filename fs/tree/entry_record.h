/* An entry as plain bytes, from which another process of the mount can make it again. */
#pragma once

#include "fs/tree/tree.h"

GBytes *qfs_entry_record_of(const struct qfs_entry *entry);

/* Looks the entry up again. Fails with ESTALE if the store no longer has it as it was. */
struct qfs_entry *qfs_entry_record_find(struct qfs_store *store, GBytes *record, GError **error);

/* The entry of a file, whatever the store has now. The caller gives it its version or its text. */
struct qfs_entry *qfs_entry_record_restore(GBytes *record);

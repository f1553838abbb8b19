/* A whole view, decoded into a file of huge pages that the kernel can serve with no daemon. */
#pragma once

#include "fs/read/reader.h"

/* Returns a private tmpfs for such files, which takes root. It appears in no mount table. */
int qfs_huge_file_space_open(GError **error);

/* An empty file in that space. It has no name, and is freed when nothing has it open or mapped. */
int qfs_huge_file_create(int space, GError **error);

/* Decodes a view into a new file on all the engine's threads. Refuses one that will not fit. */
int qfs_huge_file_fill(int space, struct qfs_engine *engine, const struct qfs_keyed_view *keyed,
                       GError **error);

/* Whether the file is open or mapped by anything but `fd` itself. */
bool qfs_huge_file_is_in_use(int fd);

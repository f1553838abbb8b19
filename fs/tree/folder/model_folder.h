/* X-bf16/, and the subfolders of it. */
#pragma once

#include "fs/tree/entry_factory.h"

/* Fails with ESTALE if its model has gone. */
bool qfs_model_folder_gather(struct qfs_entry_list *list, GError **error);

/* A directory of the store as a mount shows it: as it is, with entries beside each model. */
#pragma once

#include "fs/tree/entry_factory.h"

bool qfs_store_folder_gather(struct qfs_entry_list *list, GError **error);

/*
 * The *twin* of a directory of the store: what it would hold if nothing in it had been quantized.
 * That is every directory under --replace, and DIR-bf16/ in any mount.
 */
#pragma once

#include "fs/tree/entry_factory.h"

bool qfs_twin_folder_gather(struct qfs_entry_list *list, GError **error);

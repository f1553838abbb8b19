/* TAG-bf16/ in Ollama's store: the folder of its weights, with what else its manifest names. */
#pragma once

#include "fs/tree/entry_factory.h"

/*
 * Adds TAG-bf16/ or TAG-bf16.error, for the manifest at `path` from the store's folder `top`. As
 * beside any model's folder there is TAG-bf16.safetensors, which is listed if the folder lacks it.
 */
bool qfs_ollama_folder_add(struct qfs_entry_list *list, const char *top, const char *path,
                           GError **error);

/* Fails with ESTALE if its model has gone. */
bool qfs_ollama_folder_gather(struct qfs_entry_list *list, GError **error);

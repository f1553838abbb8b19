/* NAME/ and NAMESPACE/NAME/, which a mount adds at the top of Ollama's store. */
#pragma once

#include "fs/tree/entry_factory.h"

/* Adds them to what a directory of the store has, if it is such a top. */
bool qfs_ollama_store_add(struct qfs_entry_list *list, GError **error);

/* Gathers one of those directories. */
bool qfs_ollama_store_gather(struct qfs_entry_list *list, GError **error);

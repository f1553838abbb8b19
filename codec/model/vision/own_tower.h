/* Ollama's converter keeps the tower in the text model's file, under names of its own. */
#pragma once

#include "codec/model/model.h"

/* Stands for the projector type in the rows for such a tower. */
#define QFS_OWN_TOWER "its own"

bool qfs_own_tower_is_in(const struct qfs_model *model);

/* Leaves that file, opened with its raw names, with the tower's tensors under llama.cpp's names. */
void qfs_own_tower_extract(struct qfs_model *whole);

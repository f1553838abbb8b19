/* Writes what a mount shows as a model's folder, by walking the same tree. */
#pragma once

#include "fs/cli/command.h"

/* `model` is as for qfs_opened_new(), or the folder of a diffusers pipeline, or a manifest in
 * Ollama's store. */
bool qfs_export_folder(const char *model, const char *output_path,
                       const struct qfs_arguments *arguments, GError **error);

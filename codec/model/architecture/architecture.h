/* Undoes llama.cpp's converter, for the architectures in family/. */
#pragma once

#include "codec/model/model.h"

/* Every GGUF model is of this kind, so it comes after the other mappings that take GGUF. */
qfs_mapping_fn qfs_mapping_architecture;

/* The settings of Qwen's multimodal RoPE, which some text models get only with their towers. */
#pragma once

#include "codec/model/architecture/rows.h"

extern const struct qfs_setting qfs_qwen_sections[];
extern const struct qfs_setting qfs_qwen_interleaved[];

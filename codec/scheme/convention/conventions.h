/* The conventions, in the order in which table.c tries them. */
#pragma once

#include "codec/scheme/plan.h"

qfs_scheme_fn qfs_scheme_turbo2bit;
qfs_scheme_fn qfs_scheme_described;
qfs_scheme_fn qfs_scheme_bitsandbytes;
qfs_scheme_fn qfs_scheme_int4;
qfs_scheme_fn qfs_scheme_moshi_q8;
qfs_scheme_fn qfs_scheme_torchao;
qfs_scheme_fn qfs_scheme_hqq;
qfs_scheme_fn qfs_scheme_mlx;
qfs_scheme_fn qfs_scheme_gptq;
qfs_scheme_fn qfs_scheme_awq;
qfs_scheme_fn qfs_scheme_comfyui;
qfs_scheme_fn qfs_scheme_modelopt;
qfs_scheme_fn qfs_scheme_quark;
qfs_scheme_fn qfs_scheme_compressed_tensors;
qfs_scheme_fn qfs_scheme_mxfp4;
qfs_scheme_fn qfs_scheme_llm_int8;
qfs_scheme_fn qfs_scheme_fp8;
qfs_scheme_fn qfs_scheme_bitsandbytes_orphan;
qfs_scheme_fn qfs_scheme_unsupported;
qfs_scheme_fn qfs_scheme_unexplained;
qfs_scheme_fn qfs_scheme_companions;
qfs_scheme_fn qfs_scheme_fp8_unscaled;
qfs_scheme_fn qfs_scheme_gguf_fp8;
qfs_scheme_fn qfs_scheme_typed;

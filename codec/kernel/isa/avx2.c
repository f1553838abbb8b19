/* The kernels for AVX2 with FMA and F16C. */
#include "codec/kernel/isa/avx2_primitives.h"

#include "codec/kernel/isa/avx2_act_order.h"
#include "codec/kernel/isa/avx2_shortcuts.h"

#define KERNEL_TABLE qfs_kernels_avx2
#include "codec/kernel/isa/instantiate.h"

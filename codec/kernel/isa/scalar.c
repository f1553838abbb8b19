/* The kernels in plain C: the reference for every other level. */
#include "codec/kernel/isa/scalar.h"

#define KERNEL_TABLE qfs_kernels_scalar
#include "codec/kernel/isa/instantiate.h"

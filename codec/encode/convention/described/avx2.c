/* The loops again, for AVX2. */
#define LOOPS_TABLE qfs_described_loops_avx2
#include "codec/encode/convention/described/instantiate.h"

/* The encoders again, for AVX2. A vector of eight floats is a k-quant's eight groups. */
#define ENCODER_TABLE qfs_encoders_avx2
#define SEARCHER qfs_searcher_avx2
#include "codec/encode/instantiate.h"

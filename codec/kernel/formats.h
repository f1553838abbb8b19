/* Every format named in list.h. Include an instruction set's primitives first. */
#pragma once

#include "codec/kernel/format/bnb4.h"
#include "codec/kernel/format/float.h"
#include "codec/kernel/format/int4.h"
#include "codec/kernel/format/int8.h"
#include "codec/kernel/format/q2_k.h"
#include "codec/kernel/format/q3_k.h"
#include "codec/kernel/format/q4_0.h"
#include "codec/kernel/format/q4_1.h"
#include "codec/kernel/format/q4_k.h"
#include "codec/kernel/format/q5_0.h"
#include "codec/kernel/format/q5_1.h"
#include "codec/kernel/format/q5_k.h"
#include "codec/kernel/format/q6_k.h"
#include "codec/kernel/format/q8_0.h"
#include "codec/kernel/format/turbo2.h"

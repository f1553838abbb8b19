/* Which tokens begin, end, pad and mask a text, and which of them are put around one. */
#pragma once

#include "codec/model/tokenizer/write/original.h"

void qfs_write_special(struct qfs_container *draft, const struct qfs_original *original);

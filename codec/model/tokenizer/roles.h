/* Which tokens begin, end, pad and mask a text, and which of them are put around one. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* Fills in that part of a vocabulary whose tokens are indexed. */
void qfs_roles_read(struct qfs_vocabulary *vocabulary);

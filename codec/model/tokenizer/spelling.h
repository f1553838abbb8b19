/* The tokens of WordPiece and Unigram that llama.cpp's converter respells or leaves out. */
#pragma once

#include "codec/model/tokenizer/vocabulary.h"

/* WordPiece's sign of a piece that goes on a word. */
#define QFS_CONTINUATION "##"

/* Gives them their texts back. The tokens must have their types, and not be indexed yet. */
void qfs_spelling_restore(struct qfs_vocabulary *vocabulary);

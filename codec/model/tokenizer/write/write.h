/* A Hugging Face tokenizer, as the fields of a GGUF file with which llama.cpp gives its ids. */
#pragma once

#include "codec/container/container.h"
#include "codec/model/document.h"

/* Whether the documents hold a tokenizer at all. */
bool qfs_tokenizer_is_among(const GArray *documents);

/*
 * The documents must have their texts, and the draft its architecture and any name. `config` is the
 * text model's, and `vocabulary` the number of rows of its embedding. Fails with a clause if
 * llama.cpp would give other ids, and the draft is then of no use.
 */
bool qfs_tokenizer_write(struct qfs_container *draft, const GArray *documents, const cJSON *config,
                         uint64_t vocabulary, GError **error);

/* The keys of a GGUF file that hold its tokenizer. */
#pragma once

#define QFS_TOKENIZER_KIND_KEY "tokenizer.ggml.model"
#define QFS_TOKENS_KEY "tokenizer.ggml.tokens"
#define QFS_TEMPLATE_KEY "tokenizer.chat_template"
#define QFS_SCORES_KEY "tokenizer.ggml.scores"
#define QFS_MERGES_KEY "tokenizer.ggml.merges"

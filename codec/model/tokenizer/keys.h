/* The keys of a GGUF file that hold its tokenizer. */
#pragma once

#define QFS_TOKENIZER_KIND_KEY "tokenizer.ggml.model"
#define QFS_TOKENS_KEY "tokenizer.ggml.tokens"
#define QFS_TEMPLATE_KEY "tokenizer.chat_template"
#define QFS_SCORES_KEY "tokenizer.ggml.scores"
#define QFS_MERGES_KEY "tokenizer.ggml.merges"
#define QFS_SPLIT_KEY "tokenizer.ggml.pre"
#define QFS_TOKEN_TYPES_KEY "tokenizer.ggml.token_type"
#define QFS_PREFIX_SCHEME_KEY "tokenizer.ggml.metaspace.prepend_scheme"
#define QFS_CHARACTER_MAP_KEY "tokenizer.ggml.precompiled_charsmap"

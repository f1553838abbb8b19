/* What qfs refuses to parse. Each is far above real models; docs/formats.md lists them. */
#pragma once

enum {
    QFS_HEADER_BYTES_MAX = 100000000, /* safetensors' own limit; used for GGUF too */
    QFS_SIDE_FILE_BYTES_MAX = 64 << 20,
    QFS_TENSORS_MAX = 500000,
    QFS_RANK_MAX = 16,
    QFS_NAME_BYTES_MAX = 4096,
    QFS_PARTS_MAX = 4096,
    QFS_GGUF_FIELDS_MAX = 100000,
    QFS_GGUF_ITEMS_MAX = 2000000, /* in an array that is read, such as a vocabulary */
    QFS_STACK_MAX = 4096,         /* matrices in a tensor that is taken apart, such as experts */
    QFS_VOCABULARY_BYTES_MAX = 32 << 20,
    QFS_PIECE_CUTS_BYTES_MAX = 100000000, /* SentencePiece: bytes times characters, summed */
    QFS_JSON_VALUES_MAX = 5000000,
    QFS_NESTING_MAX = 64,
};

/* What qfs refuses to parse. Each is far above real models; docs/refusals.md lists them. */
#pragma once

enum {
    QFS_HEADER_BYTES_MAX = 100000000, /* safetensors' own limit; here for all parts together */
    QFS_SIDE_FILE_BYTES_MAX = 64 << 20,
    QFS_TENSORS_MAX = 500000,
    QFS_RANK_MAX = 16,
    QFS_NAME_BYTES_MAX = 4096,
    QFS_PARTS_MAX = 4096,
    QFS_FIELDS_MAX = 100000,      /* of metadata; and values in one entry of a safetensors header */
    QFS_GGUF_ITEMS_MAX = 2000000, /* in an array that is read, such as a vocabulary */
    QFS_GGUF_TEXT_BYTES_MAX = 4 << 20, /* of a string that is read, and of all chat templates */
    QFS_STACK_MAX = 4096,  /* matrices in a tensor that is taken apart, such as experts */
    QFS_LAYERS_MAX = 1024, /* of a GGUF model that is mapped */
    QFS_VOCABULARY_BYTES_MAX = 32 << 20,
    QFS_TOKEN_BYTES_MAX = 64 << 10,
    QFS_PIECE_CUTS_BYTES_MAX = 100000000, /* SentencePiece: bytes times characters, summed */
    QFS_COLUMNS_MAX = 4 << 20,            /* of a matrix whose operands are made a row at a time */
    QFS_ROW_PADDING_MAX = 4096,           /* bytes */
    QFS_PICKED_BYTES_MAX = 128 << 20,     /* of scales that have to be read whole */
    QFS_CODEBOOK_BYTES_MAX = 16 << 20,
    QFS_CODEBOOK_LEVELS_MAX = 16,
    QFS_BINS_MAX = 256,
    QFS_ROTATION_COLUMNS_MAX = 32 << 10,
    QFS_CARRIED_FILES_MAX = 1024,
    QFS_JSON_VALUES_MAX = 5000000,
    QFS_SETTINGS_VALUES_MAX = 1000000, /* in JSON that Python wrote, such as a config or an index */
    QFS_NESTING_MAX = 64,

    /* A view may be so many times its source, plus the slack. At one bit a weight it is 16. */
    QFS_GROWTH_MAX = 256,
    QFS_GROWTH_SLACK_BYTES = 64 << 20,
    QFS_VIEW_TIB_MAX = 16,
};

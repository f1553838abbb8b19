#include "codec/model/tokenizer/sentencepiece.h"

#include <stdint.h>

/* A field starts with its number, shifted by 3, and one of these. */
enum {
    VARINT = 0,
    FIXED64 = 1,
    SIZED = 2,
    FIXED32 = 5
};

/* A model's pieces are its field 1, and so is a piece's text. */
enum {
    FIRST_FIELD = 1 << 3 | SIZED
};

struct span {
    const char *at;
    size_t size;
};

static bool take_varint(struct span *rest, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        uint8_t byte = (uint8_t)*rest->at++;

        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_size(struct span *rest, uint64_t tag, uint64_t *size)
{
    uint64_t unused;

    switch (tag & 7) {
    case VARINT:
        *size = 0;
        return take_varint(rest, &unused);
    case FIXED64:
        *size = 8;
        return true;
    case FIXED32:
        *size = 4;
        return true;
    case SIZED:
        return take_varint(rest, size);
    default:
        return false;
    }
}

static bool take_field(struct span *rest, uint64_t *tag, struct span *content)
{
    uint64_t size;

    if (!take_varint(rest, tag) || !take_size(rest, *tag, &size) || size > rest->size)
        return false;
    *content = (struct span){rest->at, size};
    *rest = (struct span){rest->at + size, rest->size - size};
    return true;
}

static bool find_text(struct span piece, struct span *text)
{
    for (uint64_t tag; take_field(&piece, &tag, text);) {
        if (tag == FIRST_FIELD)
            return true;
    }
    return false;
}

bool qfs_sentencepiece_walk(const GString *model, qfs_piece_fn *visit, void *context,
                            GError **error)
{
    for (struct span rest = {model->str, model->len}; rest.size > 0;) {
        struct span field;
        struct span text;
        uint64_t tag;

        if (!take_field(&rest, &tag, &field) || (tag == FIRST_FIELD && !find_text(field, &text)))
            return qfs_fail(error, "it is not a whole SentencePiece model");
        if (tag == FIRST_FIELD && !visit(context, text.at, text.size, error))
            return false;
    }
    return true;
}

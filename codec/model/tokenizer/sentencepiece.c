#include "codec/model/tokenizer/sentencepiece.h"

#include <string.h>

/* A field starts with its number, shifted by 3, and one of these. */
enum {
    VARINT = 0,
    FIXED64 = 1,
    SIZED = 2,
    FIXED32 = 5
};

/* Of a model. */
enum {
    PIECE = 1 << 3 | SIZED,
    TRAINER = 2 << 3 | SIZED,
    NORMALIZER = 3 << 3 | SIZED,
};

/* Of each of those three. */
enum {
    PIECE_TEXT = 1 << 3 | SIZED,
    PIECE_SCORE = 2 << 3 | FIXED32,
    PIECE_TYPE = 3 << 3 | VARINT,
    TRAINER_ALGORITHM = 3 << 3 | VARINT,
    TRAINER_MARKS_ENDS = 24 << 3 | VARINT,
    NORMALIZER_MAP = 2 << 3 | SIZED,
    NORMALIZER_ADDS_SPACE = 3 << 3 | VARINT,
    NORMALIZER_COLLAPSES_SPACES = 4 << 3 | VARINT,
    NORMALIZER_MARKS_SPACES = 5 << 3 | VARINT,
};

enum {
    UNIGRAM = 1,
    BPE = 2,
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
    struct span after = *rest;

    switch (tag & 7) {
    case VARINT:
        if (!take_varint(&after, size))
            return false;
        *size = rest->size - after.size;
        return true;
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

static bool find_field(struct span message, uint64_t wanted, struct span *content)
{
    struct span field;

    for (uint64_t tag; take_field(&message, &tag, &field);) {
        if (tag == wanted) {
            *content = field;
            return true;
        }
    }
    return false;
}

static uint64_t find_number(struct span message, uint64_t wanted, uint64_t fallback)
{
    struct span field;
    uint64_t number;

    return find_field(message, wanted, &field) && take_varint(&field, &number) ? number : fallback;
}

static bool read_piece(struct span message, struct qfs_piece *piece)
{
    struct span field;

    if (!find_field(message, PIECE_TEXT, &field))
        return false;
    *piece = (struct qfs_piece){field.at, field.size, 0, find_number(message, PIECE_TYPE, 1)};
    if (find_field(message, PIECE_SCORE, &field))
        memcpy(&piece->score, field.at, sizeof piece->score);
    return true;
}

bool qfs_sentencepiece_walk(const GString *model, qfs_piece_fn *visit, void *context,
                            GError **error)
{
    for (struct span rest = {model->str, model->len}; rest.size > 0;) {
        struct span field;
        struct qfs_piece piece;
        uint64_t tag;

        if (!take_field(&rest, &tag, &field) || (tag == PIECE && !read_piece(field, &piece)))
            return qfs_fail(error, "it is not a whole SentencePiece model");
        if (tag == PIECE && !visit(context, &piece, error))
            return false;
    }
    return true;
}

static bool pass_over(void *context, const struct qfs_piece *piece, GError **error)
{
    return true;
}

bool qfs_sentencepiece_options(const GString *model, struct qfs_sentencepiece *options)
{
    struct span whole = {model->str, model->len};
    struct span piece;
    struct span trainer;
    struct span normalizer;
    struct span map = {0};

    if (!qfs_sentencepiece_walk(model, pass_over, NULL, NULL) ||
        !find_field(whole, PIECE, &piece) || !find_field(whole, TRAINER, &trainer) ||
        !find_field(whole, NORMALIZER, &normalizer))
        return false;
    find_field(normalizer, NORMALIZER_MAP, &map);

    uint64_t algorithm = find_number(trainer, TRAINER_ALGORITHM, UNIGRAM);

    *options = (struct qfs_sentencepiece){
        .is_bpe = algorithm == BPE,
        .is_unusual = (algorithm != BPE && algorithm != UNIGRAM) ||
                      find_number(trainer, TRAINER_MARKS_ENDS, false) ||
                      !find_number(normalizer, NORMALIZER_MARKS_SPACES, true),
        .adds_space = find_number(normalizer, NORMALIZER_ADDS_SPACE, true),
        .collapses_spaces = find_number(normalizer, NORMALIZER_COLLAPSES_SPACES, true),
        .map = map.at,
        .map_size = map.size,
    };
    return true;
}

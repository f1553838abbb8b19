/*
 * A shortcut, as in shortcuts.h, for act-order matrices, where each column has a group of its own
 * choosing. AVX2 has no quick way to gather the scales and offsets along a row.
 */
#pragma once

#include "codec/kernel/isa/avx2_primitives.h"

#include "codec/kernel/formats.h"

#include <assert.h>

enum {
    ROW_LEVELS = 16,
    ROW_GROUPS_MAX = 1024,
    ROW_COLUMNS_MAX = 32 << 10,
    /* Rows that are decoded together, one in each lane. */
    STACK_ROWS = VEC_LANES,
};

CONSTANT uint8_t each_code_twice[RUN] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
                                         0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* Adds each code to its own of 32 words. */
INLINE void codes_add_words(struct codes c, const uint16_t *words, uint16_t *sums)
{
    UNROLL
    for (size_t half = 0; half < 2; half++) {
        __m128i own = half ? _mm256_extracti128_si256(c.bytes, 1) : _mm256_castsi256_si128(c.bytes);

        _mm256_storeu_si256(
            (void *)(sums + 16 * half),
            _mm256_add_epi16(_mm256_cvtepu8_epi16(own),
                             _mm256_loadu_si256((const void *)(words + 16 * half))));
    }
}

/* Writes a run of table[index]. Loads are what limits this, so each brings two indexes. */
INLINE void words_gather(uint16_t *run, const uint16_t *table, const uint16_t *indexes)
{
    UNROLL
    for (size_t at = 0; at < RUN; at += 8) {
        uint16_t words __attribute__((vector_size(16))) = {0};

        UNROLL
        for (size_t i = 0; i < 8; i += 2) {
            uint32_t pair;

            memcpy(&pair, indexes + at + i, sizeof pair);
            words[i] = table[(uint16_t)pair];
            words[i + 1] = table[pair >> 16];
        }
        memcpy(run + at, &words, sizeof words);
    }
}

/* As words_gather(). */
INLINE void singles_gather(float *run, const float *table, const uint16_t *indexes)
{
    UNROLL
    for (size_t at = 0; at < RUN; at += VEC_LANES) {
        vec pairs[4];

        UNROLL
        for (size_t i = 0; i < 4; i++) {
            uint32_t pair;

            memcpy(&pair, indexes + at + 2 * i, sizeof pair);
            pairs[i] = vec_load_pair(table, (uint16_t)pair, pair >> 16);
        }
        _mm256_storeu_ps(run + at, vec_join_pairs(pairs));
    }
}

/* The 16 values of each group of a row, in the type of the output. */
union row_values {
    uint16_t rounded[ROW_GROUPS_MAX * ROW_LEVELS];
    float whole[ROW_GROUPS_MAX * ROW_LEVELS];
};

/* Two groups make a run. */
INLINE void row_values_make(const struct work *work, uint32_t row, uint32_t groups,
                            union row_values *values)
{
    const float *scales = (const float *)work_operand(work, 1) + (size_t)row * groups;
    const float *offsets = (const float *)work_operand(work, 2) + (size_t)row * groups;
    struct floats levels = stream_integers(work, codes_load(each_code_twice));
    struct work aside = *work;

    aside.output = values;
    for (uint32_t low = 0; low < groups; low += 2) {
        uint32_t high = low + 1 < groups ? low + 1 : low;

        emit(&aside, low * ROW_LEVELS,
             matrix_apply(levels, (struct matrix_terms){-offsets[low], scales[low], NO_OFFSET},
                          (struct matrix_terms){-offsets[high], scales[high], NO_OFFSET}));
    }
}

/*
 * Outputs `count` values from `at` on. `starts` has where the group of each is in `values`.
 * Indexes are written a run ahead, so that their store has ended when they are loaded.
 */
INLINE void look_up_piece(const struct work *work, uint32_t at, uint32_t count,
                          stream_load_fn *load, const uint16_t *starts,
                          const union row_values *values)
{
    uint16_t indexes[2][RUN];

    codes_add_words(load(work, at), starts, indexes[0]);
    for (uint32_t i = 0; i < count; i += RUN) {
        if (i + RUN < count)
            codes_add_words(load(work, at + i + RUN), starts + i + RUN, indexes[(i / RUN + 1) % 2]);
        if (work->is_f32)
            singles_gather((float *)work->output + at + i, values->whole, indexes[i / RUN % 2]);
        else
            words_gather((uint16_t *)work->output + at + i, values->rounded, indexes[i / RUN % 2]);
    }
}

/* One group of every row of a stack. */
struct stack_group {
    vec scales, offsets;
};

static_assert(sizeof(struct stack_group) == ROW_LEVELS * sizeof(float),
              "`starts` counts the levels of a row and the floats of a stack alike");

/* Returns false if a scale or an offset is not finite, for then a value may be NaN. */
INLINE bool stack_groups_load(const struct work *work, uint32_t row, uint32_t groups,
                              struct stack_group *stack)
{
    const float *scales = (const float *)work_operand(work, 1) + (size_t)row * groups;
    const float *offsets = (const float *)work_operand(work, 2) + (size_t)row * groups;
    vec zeros = vec_splat(0);

    for (size_t group = 0; group < groups; group++) {
        struct stack_group own = {0};

        UNROLL
        for (size_t lane = 0; lane < STACK_ROWS; lane++) {
            own.scales[lane] = scales[lane * groups + group];
            own.offsets[lane] = offsets[lane * groups + group];
        }
        stack[group] = own;
        zeros += own.scales * vec_splat(0) + own.offsets * vec_splat(0);
    }
    return !_mm256_movemask_ps(_mm256_cmp_ps(zeros, zeros, _CMP_UNORD_Q));
}

/*
 * A column of a stack, from one signed byte of each word of `levels`. A shuffle widens that to 2^24
 * times the level. Undoing it is exact, so the fused operation rounds as level - offset does.
 */
INLINE vec stack_column(__m256i levels, uint32_t byte, const float *group)
{
    __m256i places =
        _mm256_add_epi32(_mm256_setr_epi32(0, 4, 8, 12, 0, 4, 8, 12), _mm256_set1_epi32((int)byte));
    vec widened = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(
        levels, _mm256_or_si256(_mm256_slli_epi32(places, 24), _mm256_set1_epi32(0x808080))));

    return _mm256_fmsub_ps(widened, vec_splat(0x1p-24F), _mm256_load_ps(group + STACK_ROWS)) *
           _mm256_load_ps(group);
}

/* Eight columns of a stack from a word of each row. Vector i gets rows i and i + 4. */
INLINE void stack_octet(__m256i words, __m256i level_of, const uint16_t *starts,
                        const struct stack_group *stack, bool is_f16, __m256i rows[4])
{
    __m256i nibble = _mm256_set1_epi8(15);
    __m256i even = _mm256_shuffle_epi8(level_of, _mm256_and_si256(words, nibble));
    __m256i odd =
        _mm256_shuffle_epi8(level_of, _mm256_and_si256(_mm256_srli_epi32(words, 4), nibble));

    UNROLL
    for (uint32_t byte = 0; byte < 4; byte++, starts += 2)
        rows[byte] =
            round_numbers(stack_column(even, byte, (const float *)stack + starts[0]),
                          stack_column(odd, byte, (const float *)stack + starts[1]), is_f16);
    words_transpose(rows);
}

/* The level of each 4-bit code as a signed byte, in both halves. False if one does not fit. */
INLINE bool stack_levels(const struct work *work, __m256i *level_of)
{
    struct floats converted = stream_integers(work, codes_load(each_code_twice));
    float levels[RUN];
    int8_t bytes[RUN];

    memcpy(levels, &converted, sizeof levels);
    for (size_t i = 0; i < RUN; i++) {
        if (levels[i] < INT8_MIN || levels[i] > INT8_MAX)
            return false;
        bytes[i] = (int8_t)levels[i];
    }
    memcpy(level_of, bytes, sizeof bytes);
    return true;
}

/*
 * Outputs a stack of whole rows of 4-bit codes from value `at` on, unless it returns false. A
 * column has one group in all rows, so going down it takes no gathering.
 */
INLINE bool decode_stack(const struct work *work, uint32_t at, uint32_t row, uint32_t groups,
                         const uint16_t *starts)
{
    size_t columns = work->job->method.rates[1].values;
    const uint8_t *codes = nibbles_at(work, at);
    uint16_t *values = (uint16_t *)work->output + at;
    struct stack_group stack[ROW_GROUPS_MAX];
    __m256i level_of;

    if (!stack_levels(work, &level_of) || !stack_groups_load(work, row, groups, stack))
        return false;
    for (size_t column = 0; column < columns; column += RUN) {
        __m256i words[4];
        __m256i octets[4][4];

        UNROLL
        for (size_t i = 0; i < 4; i++)
            words[i] = _mm256_loadu2_m128i((const void *)(codes + ((i + 4) * columns + column) / 2),
                                           (const void *)(codes + (i * columns + column) / 2));
        words_transpose(words);
        UNROLL
        for (size_t i = 0; i < 4; i++)
            stack_octet(words[i], level_of, starts + column + 8 * i, stack, work->is_f16,
                        octets[i]);
        /* Rows often share a set of the cache, so each gets all its run before the next. */
        UNROLL
        for (size_t i = 0; i < STACK_ROWS; i++) {
            UNROLL
            for (size_t half = 0; half < 2; half++) {
                __m256i a = octets[2 * half][i % 4];
                __m256i b = octets[2 * half + 1][i % 4];

                _mm256_storeu_si256((void *)(values + i * columns + column + 16 * half),
                                    i < 4 ? _mm256_permute2x128_si256(a, b, 0x20)
                                          : _mm256_permute2x128_si256(a, b, 0x31));
            }
        }
    }
    return true;
}

/* A row that is in no stack takes, for each value, one look-up among all that it can hold. */
INLINE bool decode_shuffled_rows(const struct work *work)
{
    const struct qfs_job *job = work->job;
    const uint32_t *group_of = work_operand(work, 3);
    uint32_t columns = job->method.rates[1].values;
    uint32_t groups = job->method.rates[1].bytes / (uint32_t)sizeof(float);
    uint32_t column = job->slices[1].phase;
    uint16_t starts[ROW_COLUMNS_MAX];
    union row_values values;

    if (job->method.settings.code_bits > 4 || columns > ROW_COLUMNS_MAX ||
        groups > ROW_GROUPS_MAX || groups * ROW_LEVELS > columns || job->values < columns ||
        (columns | column | job->values) % RUN != 0)
        return false;
    for (uint32_t i = 0; i < columns; i++)
        starts[i] = (uint16_t)((group_of[i] < groups ? group_of[i] : groups - 1) * ROW_LEVELS);
    for (uint32_t at = 0, row = 0; at < job->values; column = 0) {
        uint32_t count = columns - column < job->values - at ? columns - column : job->values - at;

        if (!work->is_f32 && job->method.settings.code_bits == 4 && column == 0 &&
            job->values - at >= STACK_ROWS * columns &&
            decode_stack(work, at, row, groups, starts)) {
            at += STACK_ROWS * columns;
            row += STACK_ROWS;
            continue;
        }
        row_values_make(work, row++, groups, &values);
        if (job->method.settings.code_bits == 4)
            look_up_piece(work, at, count, stream_load_nibbles, starts + column, &values);
        else
            look_up_piece(work, at, count, stream_load_any, starts + column, &values);
        at += count;
    }
    return true;
}

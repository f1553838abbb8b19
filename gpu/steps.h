/*
 * What one GPU thread does of a step. This compiles as C too, so that tests can run it without a
 * card. Nothing here is tiled: even so, a card moves values far faster than its bus takes them.
 */
#pragma once

#include "codec/kernel/hadamard.h"
#include "gpu/grid.h"

/* Neighbouring threads take neighbouring rows, so that they write side by side. */
INLINE void step_transpose(uint8_t *buffer, const struct qfs_step *step, uint32_t thread,
                           size_t size)
{
    size_t row = thread % step->rows;
    size_t first = (size_t)(thread / step->rows) * QFS_STEP_SHARE;

    for (size_t column = first; column < first + QFS_STEP_SHARE && column < step->columns;
         column++) {
        const uint8_t *from = buffer + step->from + row * step->from_stride + column * size;
        uint8_t *to = buffer + step->to + column * step->to_stride + row * step->parameter;

        if (size == sizeof(uint16_t))
            *(uint16_t *)to = *(const uint16_t *)from;
        else
            *(uint32_t *)to = *(const uint32_t *)from;
    }
}

/* A thread takes a square of eight words. */
INLINE void step_transpose_nibbles(uint8_t *buffer, const struct qfs_step *step, uint32_t thread)
{
    size_t down = thread % (step->rows / 8);
    size_t across = thread / (step->rows / 8);
    uint32_t words[8];

    UNROLL
    for (size_t i = 0; i < 8; i++)
        words[i] =
            ((const uint32_t *)(buffer + step->from + (8 * down + i) * step->from_stride))[across];
    for (size_t column = 0; column < 8; column++) {
        uint32_t shift = 4 * (step->parameter >> 4 * column & 15);
        uint32_t word = 0;

        UNROLL
        for (size_t i = 0; i < 8; i++)
            word |= (words[i] >> shift & 15) << 4 * i;
        ((uint32_t *)(buffer + step->to + (8 * across + column) * step->to_stride))[down] = word;
    }
}

/* A thread takes one row of `with` and several of `from`. */
INLINE void step_multiply(uint8_t *buffer, const struct qfs_step *step, uint32_t thread)
{
    size_t j = thread % step->parameter;
    size_t first = (size_t)(thread / step->parameter) * QFS_STEP_SHARE;
    const float *with = (const float *)(buffer + step->with) + j * step->columns;
    const uint8_t *from = buffer + step->from + first * step->from_stride;
    float sums[QFS_STEP_SHARE] = {0};

    for (size_t k = 0; k < step->columns; k++) {
        UNROLL
        for (size_t i = 0; i < QFS_STEP_SHARE; i++) {
            if (first + i < step->rows)
                sums[i] += ((const float *)(from + i * step->from_stride))[k] * with[k];
        }
    }
    UNROLL
    for (size_t i = 0; i < QFS_STEP_SHARE; i++) {
        if (first + i < step->rows)
            ((float *)(buffer + step->to + (first + i) * step->to_stride))[j] = sums[i];
    }
}

/* `thread` is less than qfs_step_threads(). */
INLINE void thread_step(uint8_t *buffer, const struct qfs_step *step, uint32_t thread)
{
    float *to = (float *)(buffer + step->to);
    const float *with = (const float *)(buffer + step->with);
    size_t parameter = step->parameter;

    switch ((enum qfs_step_kind)step->kind) {
    case QFS_STEP_TRANSPOSE_16:
        step_transpose(buffer, step, thread, sizeof(uint16_t));
        break;
    case QFS_STEP_TRANSPOSE_32:
        step_transpose(buffer, step, thread, sizeof(uint32_t));
        break;
    case QFS_STEP_TRANSPOSE_NIBBLES:
        step_transpose_nibbles(buffer, step, thread);
        break;
    case QFS_STEP_MULTIPLY:
        step_multiply(buffer, step, thread);
        break;
    case QFS_STEP_LOOK_UP:
        to[thread] = with[buffer[step->from + thread]];
        break;
    case QFS_STEP_HADAMARD:
        hadamard_four(to + thread / parameter * 4 * parameter + thread % parameter, parameter);
        break;
    case QFS_STEP_SCALE:
        to[thread] *= with[thread / parameter];
        break;
    case QFS_STEP_DIVIDE:
        to[thread] /= with[thread / parameter];
        break;
    }
}

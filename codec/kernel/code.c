#include "codec/kernel/code.h"

#include "codec/kernel/method.h"

#include <math.h>
#include <string.h>

enum {
    NO_NAN = 0x100,
    HALF_MANTISSA_BITS = 10,
    HALF_BIAS = 15,
};

/* E5M2 has F16's exponent, and so its infinities and NaNs too. */
static const struct {
    uint32_t exponent_bits, mantissa_bits;
    int bias;
    uint16_t nan_mask, nan_code;
} minifloats[] = {
    [QFS_CODE_E2M1] = {2, 1, 1, 0, NO_NAN},       [QFS_CODE_E2M3] = {2, 3, 1, 0, NO_NAN},
    [QFS_CODE_E3M2] = {3, 2, 3, 0, NO_NAN},       [QFS_CODE_E4M3] = {4, 3, 7, 0x7F, 0x7F},
    [QFS_CODE_E4M3_FNUZ] = {4, 3, 8, 0xFF, 0x80}, [QFS_CODE_E5M2] = {5, 2, 15, 0, NO_NAN},
};

static bool is_integer(struct qfs_code code)
{
    return code.kind == QFS_CODE_UNSIGNED || code.kind == QFS_CODE_SIGNED;
}

static float minifloat_level(enum qfs_code_kind kind, uint32_t bits)
{
    uint32_t mantissa_bits = minifloats[kind].mantissa_bits;
    uint32_t mantissa = bits & ((1U << mantissa_bits) - 1);
    uint32_t exponent = bits >> mantissa_bits & ((1U << minifloats[kind].exponent_bits) - 1);
    float magnitude =
        ldexpf((float)(exponent ? mantissa + (1U << mantissa_bits) : mantissa),
               (int)(exponent ? exponent : 1) - minifloats[kind].bias - (int)mantissa_bits);

    if ((bits & minifloats[kind].nan_mask) == minifloats[kind].nan_code)
        return NAN;
    if (exponent == 2 * HALF_BIAS + 1)
        magnitude = mantissa ? NAN : INFINITY;
    return bits >> (mantissa_bits + minifloats[kind].exponent_bits) & 1 ? -magnitude : magnitude;
}

float qfs_code_level(struct qfs_code code, uint32_t bits)
{
    uint32_t sign = 1U << (code.bits - 1);

    bits &= 2 * sign - 1;
    if (code.kind == QFS_CODE_UNSIGNED)
        return (float)((int)bits - code.bias);
    if (code.kind == QFS_CODE_SIGNED)
        return (float)((int)(bits ^ sign) - (int)sign);
    if (code.kind == QFS_CODE_NF4)
        return qfs_method_bnb4(QFS_BNB4_NF4, 1).settings.levels[bits];
    return minifloat_level(code.kind, bits);
}

/* Kernels convert signed bytes, so codes are flipped into those and then moved back. */
static void set_integers(struct qfs_settings *settings, struct qfs_code code)
{
    bool needs_flip = (code.kind == QFS_CODE_SIGNED) != (code.bits == 8);

    settings->code_flip = needs_flip ? 1U << (code.bits - 1) : 0;
    settings->scale_offset = qfs_code_level(code, settings->code_flip);
}

static void set_minifloat(struct qfs_settings *settings, struct qfs_code code)
{
    settings->minifloat = (struct qfs_minifloat){
        .sign_step = (uint16_t)(1U << (16 - code.bits)),
        .magnitude_mask = (uint16_t)((1U << (code.bits - 1)) - 1),
        .magnitude_step =
            (uint16_t)(1U << (HALF_MANTISSA_BITS - minifloats[code.kind].mantissa_bits)),
        .nan_mask = minifloats[code.kind].nan_mask,
        .nan_code = minifloats[code.kind].nan_code,
    };
    settings->factor = ldexpf(1, HALF_BIAS - minifloats[code.kind].bias);
}

static struct qfs_method stream_method(enum qfs_kernel kernel, uint32_t width)
{
    struct qfs_method method = qfs_method_new(kernel);
    uint32_t common = 1U << __builtin_ctz(width);

    method.rates[0] = (struct qfs_rate){width / common, 8 / common};
    method.settings.code_bits = width;
    return method;
}

static void set_scales(struct qfs_method *method, uint32_t count, uint32_t group)
{
    method->rates[1] = (struct qfs_rate){count * (uint32_t)sizeof(float), group};
}

static enum qfs_kernel matrix_kernel(struct qfs_code code, uint32_t width,
                                     enum qfs_offset_use offset)
{
    if (width == 4)
        return offset == QFS_OFFSET_NONE ? QFS_KERNEL_MATRIX_SCALED_NIBBLES
                                         : QFS_KERNEL_MATRIX_NIBBLES;
    if (code.bits <= 4)
        return QFS_KERNEL_MATRIX_LEVELS;
    if (is_integer(code))
        return width == 8 ? QFS_KERNEL_MATRIX_BYTES : QFS_KERNEL_MATRIX_INTEGERS;
    return width == 8 && offset == QFS_OFFSET_NONE ? QFS_KERNEL_MATRIX_FP8
                                                   : QFS_KERNEL_MATRIX_FLOATS;
}

struct qfs_method qfs_method_matrix(struct qfs_code code, uint32_t width, uint32_t group,
                                    enum qfs_offset_use offset)
{
    struct qfs_method method = stream_method(matrix_kernel(code, width, offset), width);

    for (uint32_t i = 0; code.bits <= 4 && i < 16; i++)
        method.settings.levels[i] = qfs_code_level(code, i);
    if (code.bits > 4)
        (is_integer(code) ? set_integers : set_minifloat)(&method.settings, code);
    set_scales(&method, 1, group);
    if (offset != QFS_OFFSET_NONE)
        method.rates[2] = method.rates[1];
    method.settings.subtracted_mask = offset == QFS_OFFSET_SUBTRACTED ? UINT32_MAX : 0;
    method.settings.added_mask = offset == QFS_OFFSET_ADDED ? UINT32_MAX : 0;
    return method;
}

struct qfs_method qfs_method_palette(const float levels[QFS_PALETTE_MAX], uint32_t group)
{
    struct qfs_method method = stream_method(QFS_KERNEL_MATRIX_LEVELS, 8);

    set_scales(&method, 1, group);
    memcpy(method.settings.levels, levels, sizeof method.settings.levels);
    return method;
}

struct qfs_method qfs_method_codebook(uint32_t entries, uint32_t group)
{
    struct qfs_method method = stream_method(QFS_KERNEL_MATRIX_CODEBOOK, 8);

    set_scales(&method, 1, group);
    method.rates[2] = (struct qfs_rate){entries * (uint32_t)sizeof(float), 0};
    return method;
}

struct qfs_method qfs_method_binned(uint32_t bins, uint32_t group)
{
    struct qfs_method method = stream_method(QFS_KERNEL_BINNED, 8);

    set_scales(&method, bins, group);
    method.rates[2] = method.rates[0];
    return method;
}

struct qfs_method qfs_method_lanewise(struct qfs_code code, uint32_t width)
{
    struct qfs_method method = stream_method(QFS_KERNEL_LANEWISE, width);

    set_integers(&method.settings, code);
    method.rates[1] = method.rates[2] = (struct qfs_rate){sizeof(float), 1};
    return method;
}

struct qfs_method qfs_method_act_order(struct qfs_code code, uint32_t width, uint32_t columns,
                                       uint32_t groups)
{
    struct qfs_method method = stream_method(QFS_KERNEL_ACT_ORDER, width);

    set_integers(&method.settings, code);
    method.rates[1] = method.rates[2] =
        (struct qfs_rate){groups * (uint32_t)sizeof(float), columns};
    method.rates[3] = (struct qfs_rate){columns * (uint32_t)sizeof(int32_t), 0};
    return method;
}

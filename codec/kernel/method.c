#include "codec/kernel/method.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    uint32_t unit_values;
    struct qfs_rate block;
} kernels[QFS_KERNEL_COUNT] = {
#define KERNEL_ROW(name, function, unit, parts, block_values, block_bytes) \
    {#name, unit, {block_bytes, block_values}},
    QFS_KERNEL_LIST(KERNEL_ROW)
#undef KERNEL_ROW
};

/* bitsandbytes' kernels use these built-in tables, whatever `quant_map` a file holds. */
static const struct qfs_settings bnb4_settings[] = {
    [QFS_BNB4_NF4] = {.levels = {-1.0F, -0.6961928009986877F, -0.5250730514526367F,
                                 -0.39491748809814453F, -0.28444138169288635F,
                                 -0.18477343022823334F, -0.09105003625154495F, 0.0F,
                                 0.07958029955625534F, 0.16093020141124725F, 0.24611230194568634F,
                                 0.33791524171829224F, 0.44070982933044434F, 0.5626170039176941F,
                                 0.7229568362236023F, 1.0F}},
    [QFS_BNB4_FP4] = {.levels = {0.0F, 1.0F / 192, 2.0F / 3, 1.0F, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F,
                                 0.0F, -1.0F / 192, -2.0F / 3, -1.0F, -1.0F / 3, -0.5F, -1.0F / 6,
                                 -0.25F}},
};

const char *qfs_kernel_name(enum qfs_kernel kernel)
{
    return kernels[kernel].name;
}

struct qfs_method qfs_method_new(enum qfs_kernel kernel)
{
    return (struct qfs_method){.kernel = kernel, .unit_values = kernels[kernel].unit_values};
}

bool qfs_method_for_type(const char *name, struct qfs_method *method)
{
    for (enum qfs_kernel kernel = 0; kernel < QFS_KERNEL_COUNT; kernel++) {
        if (kernels[kernel].block.bytes == 0 || strcmp(kernels[kernel].name, name) != 0)
            continue;
        *method = qfs_method_new(kernel);
        method->rates[0] = kernels[kernel].block;
        return true;
    }
    return false;
}

struct qfs_method qfs_method_scaled(struct qfs_method method, float scale)
{
    method.settings.has_second_scale = true;
    method.settings.second_scale = scale;
    return method;
}

struct qfs_method qfs_method_f32_shifted(float amount)
{
    struct qfs_method method = qfs_method_new(QFS_KERNEL_F32_SHIFTED);

    method.rates[0] = kernels[QFS_KERNEL_F32].block;
    method.settings.scale_offset = amount;
    return method;
}

static struct qfs_method nibble_method(enum qfs_kernel kernel, uint32_t scale_bytes, uint32_t group)
{
    struct qfs_method method = qfs_method_new(kernel);

    method.rates[0] = (struct qfs_rate){.bytes = 1, .values = 2};
    method.rates[1] = (struct qfs_rate){.bytes = scale_bytes, .values = group};
    return method;
}

struct qfs_method qfs_method_int4(uint32_t group)
{
    struct qfs_method method = nibble_method(QFS_KERNEL_INT4, 2, group);

    for (int code = 0; code < 16; code++)
        method.settings.levels[code] = (float)(code - 8);
    return method;
}

struct qfs_method qfs_method_int8(uint32_t group, float factor)
{
    struct qfs_method method = qfs_method_new(QFS_KERNEL_INT8);

    method.rates[0] = (struct qfs_rate){.bytes = 1, .values = 1};
    method.rates[1] = (struct qfs_rate){.bytes = 4, .values = group};
    method.settings.factor = factor;
    return method;
}

struct qfs_method qfs_method_bnb4(enum qfs_bnb4_type type, uint32_t group)
{
    struct qfs_method method = nibble_method(QFS_KERNEL_BNB4, 4, group);

    method.settings = bnb4_settings[type];
    return method;
}

struct qfs_method qfs_method_bnb4_nested(enum qfs_bnb4_type type, uint32_t group,
                                         uint32_t nested_group, float scale_offset)
{
    struct qfs_method method = nibble_method(QFS_KERNEL_BNB4_NESTED, 1, group);

    method.rates[2] = (struct qfs_rate){.bytes = 4, .values = group * nested_group};
    method.rates[3] = (struct qfs_rate){.bytes = 256 * 4};
    method.settings = bnb4_settings[type];
    method.settings.scale_offset = scale_offset;
    return method;
}

struct qfs_method qfs_method_turbo2(uint32_t group, uint32_t width)
{
    return (struct qfs_method){
        .kernel = QFS_KERNEL_TURBO2,
        .unit_values = group,
        .rates = {{.bytes = group / 4, .values = group}, {.bytes = 2, .values = group}},
        .settings = {.divisor = (float)sqrt(width), .transform_width = width},
    };
}

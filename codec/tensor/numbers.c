#include "codec/tensor/numbers.h"

#include "codec/base/parse_budget.h"
#include "codec/kernel/code.h"

#include <pthread.h>
#include <string.h>

typedef void convert_fn(const char *bytes, size_t count, float *floats);

static float from_bits(uint32_t bits)
{
    return *(float *)memcpy(&(float){0}, &bits, sizeof bits);
}

/* With no branch and no subnormal arithmetic, so that a loop of it becomes vector code. */
static float from_half(uint16_t half)
{
    uint32_t magnitude = half & 0x7FFF;
    uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7C00 ? 255U - 31 : 127U - 15) << 23);
    float small = (float)(int)magnitude * 0x1p-24F;
    uint32_t is_small = -(uint32_t)(magnitude < 0x400);
    uint32_t bits = (*(uint32_t *)memcpy(&(uint32_t){0}, &small, sizeof small) & is_small) |
                    (normal & ~is_small);

    return from_bits(bits | (uint32_t)(half & 0x8000) << 16);
}

/* The least is subnormal, and the greatest is NaN. */
static float from_e8m0(uint32_t code)
{
    return from_bits(code << 23 | (uint32_t)(code == 0 || code == 255) << 22);
}

static float e4m3[256], e5m2[256];

static void make_tables(void)
{
    for (uint32_t code = 0; code < 256; code++) {
        e4m3[code] = qfs_code_level((struct qfs_code){QFS_CODE_E4M3, 8}, code);
        e5m2[code] = qfs_code_level((struct qfs_code){QFS_CODE_E5M2, 8}, code);
    }
}

/* X(dtype, C type, the float that `x` stands for) */
#define NUMBER_TYPES(X)                             \
    X(F32, float, x)                                \
    X(F16, uint16_t, from_half(x))                  \
    X(BF16, uint16_t, from_bits((uint32_t)x << 16)) \
    X(F8_E4M3, uint8_t, e4m3[x])                    \
    X(F8_E5M2, uint8_t, e5m2[x])                    \
    X(F8_E8M0, uint8_t, from_e8m0(x))               \
    X(F64, double, (float)x)                        \
    X(U8, uint8_t, x)                               \
    X(I8, int8_t, x)                                \
    X(I16, int16_t, x)                              \
    X(I32, int32_t, (float)x)                       \
    X(I64, int64_t, (float)x)

#define CONVERTER(name, type, value)                                           \
    static void convert_##name(const char *bytes, size_t count, float *floats) \
    {                                                                          \
        for (size_t i = 0; i < count; i++) {                                   \
            type x;                                                            \
            memcpy(&x, bytes + i * sizeof x, sizeof x);                        \
            floats[i] = value;                                                 \
        }                                                                      \
    }
NUMBER_TYPES(CONVERTER)

static const struct {
    const char *name;
    convert_fn *convert;
} converters[] = {
#define CONVERTER_ROW(name, ...) {#name, convert_##name},
    NUMBER_TYPES(CONVERTER_ROW)};

bool qfs_numbers_to_floats(const struct qfs_dtype *type, const void *bytes, size_t count,
                           float *floats)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_tables);
    for (size_t i = 0; i < G_N_ELEMENTS(converters); i++) {
        if (qfs_dtype_is(type, converters[i].name)) {
            converters[i].convert(bytes, count, floats);
            return true;
        }
    }
    return false;
}

static bool read_numbers(const struct qfs_stored *stored, uint64_t count, float *numbers,
                         GError **error)
{
    if (stored->values == 0 || !qfs_numbers_to_floats(stored->type, NULL, 0, NULL))
        return qfs_fail(error, "\"%s\" should hold numbers", stored->name);

    size_t size = count * stored->type->block_bytes;
    g_autofree void *bytes = g_malloc(size);

    return qfs_source_read(stored->source, bytes, size, stored->offset, error) &&
           qfs_numbers_to_floats(stored->type, bytes, count, numbers);
}

float *qfs_stored_numbers(const struct qfs_stored *stored, GError **error)
{
    if (stored->values > QFS_STACK_MAX)
        return qfs_null(qfs_fail(error, "\"%s\" is for more experts than the limit of %d",
                                 stored->name, QFS_STACK_MAX));
    qfs_parse_budget_add(stored->values * sizeof(float));

    g_autofree float *numbers = g_new(float, stored->values);

    return read_numbers(stored, stored->values, numbers, error) ? g_steal_pointer(&numbers) : NULL;
}

bool qfs_stored_first_number(const struct qfs_stored *stored, float *number, GError **error)
{
    return read_numbers(stored, 1, number, error);
}

bool qfs_stored_number(const struct qfs_stored *stored, float *number, GError **error)
{
    if (stored->values != 1 || !qfs_numbers_to_floats(stored->type, NULL, 0, NULL))
        return qfs_fail(error, "\"%s\" should be one number", stored->name);
    return read_numbers(stored, 1, number, error);
}

#include "codec/container/dtype.h"

#include <glib.h>
#include <string.h>

static const struct qfs_dtype types[] = {
    {"BF16", QFS_DTYPE_FLOAT, 1, 2, 30},
    {"F16", QFS_DTYPE_FLOAT, 1, 2, 1},
    {"F32", QFS_DTYPE_FLOAT, 1, 4, 0},
    {"F64", QFS_DTYPE_FLOAT, 1, 8, 28},
    {"U8", QFS_DTYPE_EXACT, 1, 1, -1},
    {"I8", QFS_DTYPE_EXACT, 1, 1, 24},
    {"U16", QFS_DTYPE_EXACT, 1, 2, -1},
    {"I16", QFS_DTYPE_EXACT, 1, 2, 25},
    {"U32", QFS_DTYPE_EXACT, 1, 4, -1},
    {"I32", QFS_DTYPE_EXACT, 1, 4, 26},
    {"U64", QFS_DTYPE_EXACT, 1, 8, -1},
    {"I64", QFS_DTYPE_EXACT, 1, 8, 27},
    {"BOOL", QFS_DTYPE_EXACT, 1, 1, -1},
    {"C64", QFS_DTYPE_EXACT, 1, 8, -1},
    {"F8_E4M3", QFS_DTYPE_MINIFLOAT, 1, 1, 43},
    {"F8_E5M2", QFS_DTYPE_MINIFLOAT, 1, 1, -1},
    {"F8_E8M0", QFS_DTYPE_MINIFLOAT, 1, 1, -1},
    {"F8_E4M3FNUZ", QFS_DTYPE_MINIFLOAT, 1, 1, -1},
    {"F8_E5M2FNUZ", QFS_DTYPE_MINIFLOAT, 1, 1, -1},
    {"F6_E2M3", QFS_DTYPE_MINIFLOAT, 4, 3, -1},
    {"F6_E3M2", QFS_DTYPE_MINIFLOAT, 4, 3, -1},
    {"F4", QFS_DTYPE_MINIFLOAT, 2, 1, -1},
    {"Q4_0", QFS_DTYPE_BLOCK, 32, 18, 2},
    {"Q4_1", QFS_DTYPE_BLOCK, 32, 20, 3},
    {"Q5_0", QFS_DTYPE_BLOCK, 32, 22, 6},
    {"Q5_1", QFS_DTYPE_BLOCK, 32, 24, 7},
    {"Q8_0", QFS_DTYPE_BLOCK, 32, 34, 8},
    {"Q8_1", QFS_DTYPE_BLOCK, 32, 36, 9},
    {"Q2_K", QFS_DTYPE_BLOCK, 256, 84, 10},
    {"Q3_K", QFS_DTYPE_BLOCK, 256, 110, 11},
    {"Q4_K", QFS_DTYPE_BLOCK, 256, 144, 12},
    {"Q5_K", QFS_DTYPE_BLOCK, 256, 176, 13},
    {"Q6_K", QFS_DTYPE_BLOCK, 256, 210, 14},
    {"Q8_K", QFS_DTYPE_BLOCK, 256, 292, 15},
    {"IQ2_XXS", QFS_DTYPE_BLOCK, 256, 66, 16},
    {"IQ2_XS", QFS_DTYPE_BLOCK, 256, 74, 17},
    {"IQ3_XXS", QFS_DTYPE_BLOCK, 256, 98, 18},
    {"IQ1_S", QFS_DTYPE_BLOCK, 256, 50, 19},
    {"IQ4_NL", QFS_DTYPE_BLOCK, 32, 18, 20},
    {"IQ3_S", QFS_DTYPE_BLOCK, 256, 110, 21},
    {"IQ2_S", QFS_DTYPE_BLOCK, 256, 82, 22},
    {"IQ4_XS", QFS_DTYPE_BLOCK, 256, 136, 23},
    {"IQ1_M", QFS_DTYPE_BLOCK, 256, 56, 29},
    {"TQ1_0", QFS_DTYPE_BLOCK, 256, 54, 34},
    {"TQ2_0", QFS_DTYPE_BLOCK, 256, 66, 35},
    {"MXFP4", QFS_DTYPE_BLOCK, 32, 17, 39},
    {"MXFP4_PAIRED", QFS_DTYPE_BLOCK, 32, 17, -1},
    {"NVFP4", QFS_DTYPE_BLOCK, 64, 36, 40},
    {"Q1_0", QFS_DTYPE_BLOCK, 128, 18, 41},
    {"Q2_0", QFS_DTYPE_BLOCK, 64, 18, 42},
};

const struct qfs_dtype *qfs_dtype_by_name(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (qfs_dtype_is(&types[i], name))
            return &types[i];
    }
    return NULL;
}

const struct qfs_dtype *qfs_dtype_by_safetensors_name(const char *name)
{
    const struct qfs_dtype *type = qfs_dtype_by_name(name);

    return type && type->class != QFS_DTYPE_BLOCK ? type : NULL;
}

const struct qfs_dtype *qfs_dtype_by_gguf_id(uint32_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (types[i].gguf_id == (int64_t)id)
            return &types[i];
    }
    return NULL;
}

bool qfs_dtype_is(const struct qfs_dtype *type, const char *name)
{
    return strcmp(type->name, name) == 0;
}

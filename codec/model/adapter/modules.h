/*
 * The modules that an adapter changes, by the rows of its base's architecture. Each has two
 * factors, and B A is added to its matrix. So what the converter did to the rows of that matrix it
 * did to B, and what it did to the columns, to A.
 */
#pragma once

#include "codec/model/architecture/rows.h"
#include "codec/model/model.h"

struct qfs_module {
    char *name;
    uint64_t rank;
};

struct qfs_modules {
    const struct qfs_architecture *base;
    GArray *adapted;    /* of struct qfs_module; never empty */
    GPtrArray *tensors; /* their factors, under PEFT's names */
};

bool qfs_modules_find(struct qfs_modules *modules, const struct qfs_model *adapter,
                      const struct qfs_architecture *base, GError **error);
void qfs_modules_clear(struct qfs_modules *modules);

typedef struct qfs_modules qfs_modules;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_modules, qfs_modules_clear)

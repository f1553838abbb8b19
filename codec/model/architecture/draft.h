/* A mapping under way. The model is not touched until all of its steps have succeeded. */
#pragma once

#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/table.h"
#include "codec/model/model.h"

struct qfs_draft {
    const struct qfs_architecture *architecture;
    const struct qfs_container *container;
    struct qfs_keys *keys;
    GHashTable *stored;       /* name to struct qfs_tensor */
    GHashTable *taken;        /* the set of those that a step has accounted for */
    GPtrArray *pieces;        /* those of `stored` that were cut out of others */
    uint64_t dims[DIM_COUNT]; /* 0 while unknown */
    GPtrArray *tensors;
    cJSON *config;
};

void qfs_draft_init(struct qfs_draft *draft, const struct qfs_architecture *architecture,
                    struct qfs_keys *keys, const struct qfs_model *model);
void qfs_draft_clear(struct qfs_draft *draft);

typedef struct qfs_draft qfs_draft;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_draft, qfs_draft_clear)

bool qfs_draft_has(const struct qfs_draft *draft, const char *tensor);

/* A stored tensor of floating-point values, which is now accounted for. */
const struct qfs_tensor *qfs_draft_take(struct qfs_draft *draft, const char *name, GError **error);

/* The steps, in their order. */
bool qfs_draft_read_dims(struct qfs_draft *draft, GError **error);
bool qfs_draft_split_qkv(struct qfs_draft *draft, GError **error);
bool qfs_draft_map_tensors(struct qfs_draft *draft, GError **error);
bool qfs_draft_write_settings(struct qfs_draft *draft, GError **error);
bool qfs_draft_write_rope(struct qfs_draft *draft, GError **error);
bool qfs_draft_check_unread(struct qfs_draft *draft, GError **error);

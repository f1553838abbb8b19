/* A mapping under way. The model is not touched until all of its steps have succeeded. */
#pragma once

#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/rows.h"
#include "codec/model/model.h"

struct qfs_name_mapper {
    const struct qfs_architecture *architecture;
    const struct qfs_container *container;
    struct qfs_keys *keys;
    GHashTable *stored;       /* name to struct qfs_tensor */
    GHashTable *taken;        /* the set of those that a step has accounted for */
    GPtrArray *pieces;        /* those of `stored` that were made out of others */
    uint64_t dims[DIM_COUNT]; /* 0 while unknown */
    GPtrArray *tensors;
    cJSON *config;
    bool leaves_vision; /* the file has a vision tower too */
};

void qfs_name_mapper_init(struct qfs_name_mapper *mapper,
                          const struct qfs_architecture *architecture, struct qfs_keys *keys,
                          const struct qfs_model *model);
void qfs_name_mapper_clear(struct qfs_name_mapper *mapper);

typedef struct qfs_name_mapper qfs_name_mapper;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_name_mapper, qfs_name_mapper_clear)

bool qfs_name_mapper_has(const struct qfs_name_mapper *mapper, const char *tensor);

/* A stored tensor of floating-point values, which is now accounted for. */
const struct qfs_tensor *qfs_name_mapper_take(struct qfs_name_mapper *mapper, const char *name,
                                              GError **error);

/* The steps, in their order. */
void qfs_name_mapper_undo_ollama(struct qfs_name_mapper *mapper, const GPtrArray *stored);
bool qfs_name_mapper_read_dims(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_split_qkv(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_map_tensors(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_write_settings(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_write_rope(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_check_unread(struct qfs_name_mapper *mapper, GError **error);

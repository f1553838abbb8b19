/*
 * Which of a model's matrices a server can take quantized. Loaders replace linear layers only,
 * which a file tells apart by name alone, and vLLM joins some of those into one matrix.
 */
#pragma once

#include "codec/encode/output_layout.h"

struct qfs_modules;

/* Rows must be whole groups of `group` values, and no longer than a job. */
struct qfs_modules *qfs_modules_new(const struct qfs_model *model,
                                    const struct qfs_output_request *request, uint32_t group);
void qfs_modules_free(struct qfs_modules *modules);

/* Layers that are joined, and the experts of a layer, are taken all together or not at all. */
bool qfs_modules_takes(const struct qfs_modules *modules, const struct qfs_tensor *tensor);

/* How many values they take in all. */
uint64_t qfs_modules_values(const struct qfs_modules *modules);

bool qfs_modules_is_expert(const struct qfs_tensor *tensor);

/* A name that is the same for the tensors that are joined into one matrix, and for no others. */
char *qfs_modules_joint_name(const char *tensor);

/* The layers that are not quantized, as names and "re:" patterns for compressed-tensors. */
cJSON *qfs_modules_ignored(const struct qfs_output_layout *layout);

typedef struct qfs_modules qfs_modules;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(qfs_modules, qfs_modules_free)

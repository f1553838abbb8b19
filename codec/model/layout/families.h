/* Which tables of rules a model follows, by the model_type of its config or of its text_config. */
#pragma once

#include "codec/model/layout/clues.h"
#include "codec/model/layout/rewrite.h"

/* The rest of a rule for the weight of a convolution that MLX may have moved the channels of. */
#define CONVOLUTION .edits = QFS_CHANNELS_FIRST, .only_if = qfs_has_channels_last

#define QFS_EVERY_TYPE ""

enum {
    QFS_FAMILY_TABLES_MAX = 4,
};

/* A model follows every row that has its type, and each row's tables, in their order. */
struct qfs_family {
    const char *types; /* with a space between them; NULL ends a list of rows */
    const struct qfs_rewrite_rule *tables[QFS_FAMILY_TABLES_MAX];
    const char *mlx_loss; /* unless NULL: what MLX does to such a model that cannot be undone */
};

/*
 * Every model follows these lists, one after the other, whatever wrote it. So a rule must match
 * only names or shapes that the unquantized checkpoint does not have.
 */
extern const struct qfs_family qfs_mlx_text_families[];
extern const struct qfs_family qfs_mlx_vision_families[];
extern const struct qfs_family qfs_quantizer_families[];

/* These refuse what is left of MLX's layout: in any model, and in one whose type has no row. */
extern const struct qfs_rewrite_rule qfs_mlx_remains[];
extern const struct qfs_rewrite_rule qfs_mlx_strangers[];

/* Vision models as data: how a text model and the tower in its projector file make one model. */
#pragma once

#include "codec/model/architecture/rows.h"
#include "codec/model/vision/own_tower.h"

/* Every list ends with an empty row. */
struct qfs_prefix {
    const char *alone, *joined;
};

/* A token that the model's vocabulary must have. */
struct qfs_joint_token {
    const char *text;
    const char *key;   /* unless NULL: the setting that gets its id */
    const char *role;  /* unless NULL: the attribute of the tokenizer that the processor reads */
    bool may_be_added; /* it has no embedding of its own, and may follow the last token */
};

struct qfs_joint {
    const char *projector_type; /* in GGUF, or QFS_OWN_TOWER */
    const char *texts;          /* the text model's architectures in GGUF, between bars */
    /*
     * Its rules give the tensors' final names. Its settings are the whole config but for
     * text_config, and those under "preprocessor_config", "processor_config" and
     * "video_preprocessor_config" go into files of these names.
     */
    const struct qfs_architecture *tower;
    const struct qfs_prefix *prefixes; /* of the text model's tensors; the first that fits counts */
    const struct qfs_joint_token *tokens;
    const char *processor_class;
    const char *with; /* unless NULL: a tensor of the projector that tells it from the next row */
    const char *model_type, *class_name; /* unless NULL: in place of the tower's */
    const char *text_type;               /* unless NULL: the model_type in text_config */
    /* Unless NULL: further settings of text_config, whose formulas read the text model's keys. */
    const struct qfs_setting *const *text_settings;
};

/* A list for each file in tower/. */
extern const struct qfs_joint qfs_joints_gemma4[];
extern const struct qfs_joint qfs_joints_pixtral[];
extern const struct qfs_joint qfs_joints_qwen[];
extern const struct qfs_joint qfs_joints_siglip[];

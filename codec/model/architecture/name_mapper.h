/* A mapping under way. The model is not touched until all of its steps have succeeded. */
#pragma once

#include "codec/model/architecture/formula.h"
#include "codec/model/architecture/keys.h"
#include "codec/model/architecture/rows.h"
#include "codec/model/model.h"

enum {
    QFS_LABELS_MAX = 1 << 16,
};

/* What an edit moves; or which edits a tensor takes, if it is one factor of a matrix. */
enum qfs_side {
    QFS_WHOLE,
    QFS_ROWS,
    QFS_COLUMNS,
};

struct qfs_name_mapper;

/* Works out a function of a formula, whose arguments may be formulas again. */
typedef bool qfs_function_fn(struct qfs_name_mapper *mapper, const struct qfs_call *call,
                             double *value, GError **error);

/* Those of functions.c. */
qfs_function_fn qfs_name_mapper_call;

struct qfs_name_mapper {
    const struct qfs_architecture *architecture;
    const struct qfs_container *container;
    struct qfs_keys *keys;
    GHashTable *stored; /* name to struct qfs_tensor */
    GHashTable *taken;  /* the set of those that a step has accounted for */
    GPtrArray *pieces;  /* those of `stored` that were made out of others */

    qfs_function_fn *call;
    GHashTable *known; /* a struct qfs_value to what it came to */
    uint64_t layer;    /* what formulas mean by that word */
    bool used_layer;   /* a formula has asked for it */
    bool used_default; /* a formula has, itself, taken its own value for a missing key */

    GPtrArray *tensors;
    enum qfs_side side; /* of the last of them */
    cJSON *config;
    struct qfs_pooling pooling;
    GPtrArray *recorded; /* the keys of the settings that the file decides */
    GPtrArray *notes;    /* static strings, about what is left out */
};

void qfs_name_mapper_init(struct qfs_name_mapper *mapper,
                          const struct qfs_architecture *architecture, struct qfs_keys *keys,
                          const GPtrArray *stored, qfs_function_fn *call);
void qfs_name_mapper_clear(struct qfs_name_mapper *mapper);

typedef struct qfs_name_mapper qfs_name_mapper;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(qfs_name_mapper, qfs_name_mapper_clear)

bool qfs_name_mapper_has(const struct qfs_name_mapper *mapper, const char *tensor);

/* A stored tensor of floating-point values, which is now accounted for. */
const struct qfs_tensor *qfs_name_mapper_take(struct qfs_name_mapper *mapper, const char *name,
                                              GError **error);

/* As that, for the number that a list in the metadata has for the layer at hand. */
const struct qfs_tensor *qfs_name_mapper_take_item(struct qfs_name_mapper *mapper,
                                                   const char *field, GError **error);

/* Accounts for a stored tensor and hides it from the rules. `note` may be NULL. */
void qfs_name_mapper_leave_out(struct qfs_name_mapper *mapper, const struct qfs_tensor *tensor,
                               const char *note);

/* `pattern`, with the number of the layer at hand for each "#". */
char *qfs_name_mapper_in_layer(struct qfs_name_mapper *mapper, const char *pattern);

/* What a formula comes to: any number, a whole one below 2^53, or a truth. NULL holds. */
bool qfs_name_mapper_number(struct qfs_name_mapper *mapper, const char *formula, double *number,
                            GError **error);
bool qfs_name_mapper_count(struct qfs_name_mapper *mapper, const char *formula, uint64_t *count,
                           GError **error);
bool qfs_name_mapper_holds(struct qfs_name_mapper *mapper, const char *formula, bool *holds,
                           GError **error);

/* A count of layers, within the limit. */
bool qfs_name_mapper_layers(struct qfs_name_mapper *mapper, const char *formula, uint64_t *count,
                            GError **error);

/* If a size in a shape names a value that is yet to be learnt, makes it come to `found`. */
void qfs_name_mapper_learn(struct qfs_name_mapper *mapper, const char *size, uint64_t found);

/* For when a key has changed: values that are not learnt will be worked out again. */
void qfs_name_mapper_forget(struct qfs_name_mapper *mapper);

/* If there is a value of this name, makes it come to `number`. */
void qfs_name_mapper_assume(struct qfs_name_mapper *mapper, const char *name, uint64_t number);

/* What goes before the names in a rule. */
struct qfs_prefixes {
    const char *stored;
    const char *shown;
};

/* One of a rule's names in full, with the expert's number for a "*". */
char *qfs_rule_name(const char *prefix, const char *pattern, uint64_t expert);

typedef bool qfs_rule_fn(void *context, const struct qfs_rule *rule, struct qfs_prefixes prefixes,
                         GError **error);

/* Visits each rule whose conditions hold, in each of its layers. */
bool qfs_name_mapper_each_rule(struct qfs_name_mapper *mapper, qfs_rule_fn *visit, void *context,
                               GError **error);

/* Makes a rule's edits to the last of `tensors`. */
bool qfs_name_mapper_edit(struct qfs_name_mapper *mapper, const char *edits, GError **error);

/* The steps, in their order. */
void qfs_name_mapper_undo_ollama(struct qfs_name_mapper *mapper, const GPtrArray *stored);
bool qfs_name_mapper_check_requirements(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_split_qkv(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_map_tensors(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_write_rope(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_write_settings(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_find_pooling(struct qfs_name_mapper *mapper, GError **error);
bool qfs_name_mapper_check_unread(struct qfs_name_mapper *mapper, GError **error);

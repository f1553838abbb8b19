/* A conversion under way, and what its steps share. */
#pragma once

#include "codec/model/architecture/name_mapper.h"
#include "codec/model/convert/converted.h"

struct qfs_converter {
    /* Its `stored` has, for each tensor that the file will have, one that it is made from. */
    struct qfs_name_mapper mapper;
    struct qfs_keys keys;
    struct qfs_conversion *result;
    const struct qfs_source *source; /* any of the model's */
    cJSON *given;                    /* the text model's config; see given.h */
    GHashTable *originals;           /* the model's tensors by name */
    GHashTable *restored;            /* the set of those that the rows give back as they were */
    GPtrArray *names;                /* owns the keys of the mapper's `stored` */
    GPtrArray *asked; /* unless NULL: gets the function and the key of each that is read */
};

/* The model's tensor that the rows show under this name, or NULL. */
const struct qfs_tensor *qfs_converter_original(const struct qfs_converter *converter,
                                                const char *shown);

/* An F32 tensor that is never read. */
struct qfs_tensor *qfs_converter_stand_in(const char *name, const struct qfs_shape *shape);

/* Takes a reference to `origins`, which may be NULL. */
struct qfs_tensor *qfs_converter_add_tensor(struct qfs_converter *converter, const char *name,
                                            const struct qfs_shape *shape,
                                            const struct qfs_selection *values, GPtrArray *origins);

/* Adds a vector that is worked out from the config. */
void qfs_converter_add_floats(struct qfs_converter *converter, const char *name,
                              const float *values, uint64_t count);

/* These take a key as keys.h does. */
bool qfs_converter_set(struct qfs_converter *converter, const char *key, enum qfs_gguf_type type,
                       double number, GError **error);
bool qfs_converter_set_list(struct qfs_converter *converter, const char *key,
                            enum qfs_gguf_type type, const GArray *numbers, GError **error);
void qfs_converter_set_text(struct qfs_converter *converter, const char *key, const char *text);
void qfs_converter_unset(struct qfs_converter *converter, const char *key);

/* The steps, in their order. */
bool qfs_converter_survey(struct qfs_converter *converter, const char *outer_type,
                          const char *class_name, GError **error);
void qfs_converter_solve_settings(struct qfs_converter *converter);
bool qfs_converter_add_keys(struct qfs_converter *converter, GError **error);
bool qfs_converter_add_rope(struct qfs_converter *converter, GError **error);
bool qfs_converter_make_tensors(struct qfs_converter *converter, GError **error);
bool qfs_converter_check(struct qfs_converter *converter, GError **error);

/* The functions of formulas while converting: those of functions.c, and two more in solve.c. */
qfs_function_fn qfs_converter_call;

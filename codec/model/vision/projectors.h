/*
 * What the names in a folder say about which projector, llama.cpp's mmproj file, is meant for which
 * model. A name's subject is what is left of it without the words for kinds of file and precisions.
 */
#pragma once

#include "codec/base/source.h"

struct qfs_projectors {
    GArray *files;      /* of struct qfs_projector_name */
    bool has_one_model; /* all the other GGUF files have the same subject */
};

struct qfs_projector_name {
    char *file;
    char *subject;
};

/* A projector whose subject is a part of a model's, if only the empty part. */
struct qfs_candidate {
    const char *file;
    size_t closeness; /* the length of that part */
    bool is_certain;  /* it is the whole, or there is no other model */
};

/* llama.cpp, too, tells a projector from the model beside it by its name. */
bool qfs_projector_is_name(const char *file);

/* `files` has the name of each model's first part. Returns NULL if none is a projector's. */
struct qfs_projectors *qfs_projectors_new(const GPtrArray *files);

/* The one that a model is known to be meant to have, whatever its name. */
struct qfs_projectors *qfs_projectors_of_one(const char *file);

/*
 * Publishers put each large quantization in a folder named for it, and the projectors above those.
 * The first tells such a name. The second gives those for that folder, or NULL.
 */
bool qfs_projectors_may_be_above(const char *folder_name);
struct qfs_projectors *qfs_projectors_from_above(const struct qfs_projectors *above,
                                                 const char *folder_name);

void qfs_projectors_free(struct qfs_projectors *projectors);

/* An array of struct qfs_candidate. `projectors` may be NULL. */
GArray *qfs_projectors_for(const struct qfs_projectors *projectors, const char *file);

/* Of that array; 0 if it is empty. */
uint64_t qfs_projectors_digest(const struct qfs_projectors *projectors, const char *file);

/* The search for one model's projector. */
struct qfs_projector_search {
    const struct qfs_projectors *projectors; /* may be NULL */
    struct qfs_sources *tried; /* the outcome depends on these too, but the model does not */
    bool is_unsettled;         /* one was passed over for a cause that may pass unseen */
};

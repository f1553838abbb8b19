/* A codebook of 16 scalars for each tensor, and perhaps more for the residuals. Each takes a
 * survey. */
#include "codec/encode/convention/described/kmeans.h"
#include "codec/encode/convention/described/weight.h"

#include <string.h>

/* Scaled values pass 1 by no more than the rounding of their scale. */
#define SCALED_REACH (1 + 0x1p-7F)

struct codebook {
    struct qfs_weight weight;
    struct qfs_scalar_books books;   /* those found so far */
    float reach;                     /* of what they leave */
    struct qfs_histogram *histogram; /* during a survey */
};

static void survey(const struct qfs_output_slice *slice)
{
    const struct codebook *codebook = slice->tensor->state;
    struct qfs_histogram *histogram = memset(slice->scratch, 0, sizeof *histogram);
    size_t length = qfs_weight_stretch_length(slice);

    histogram->reach = codebook->reach;
    for (size_t at = 0; at < slice->count; at += length)
        qfs_described_loops(slice->cpu)
            ->count_residuals(&(struct qfs_stretch){slice->values + at, length,
                                                    codebook->weight.group, &codebook->books},
                              histogram);
}

static void merge(const struct qfs_output_slice *slice)
{
    struct codebook *codebook = slice->tensor->state;
    const struct qfs_histogram *part = slice->scratch;

    if (!codebook->histogram) {
        codebook->histogram = g_memdup2(part, sizeof *part);
        return;
    }
    for (size_t i = 0; i < QFS_HISTOGRAM_BINS; i++) {
        codebook->histogram->bins[i].weight += part->bins[i].weight;
        codebook->histogram->bins[i].sum += part->bins[i].sum;
    }
}

static bool conclude(const struct qfs_output_tensor *tensor)
{
    struct codebook *codebook = tensor->state;
    g_autofree struct qfs_histogram *histogram = g_steal_pointer(&codebook->histogram);

    codebook->reach =
        qfs_kmeans_scalars(histogram, codebook->books.entries[codebook->books.count++]);
    return codebook->books.count < codebook->weight.planes;
}

static bool encode(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    const struct qfs_scalar_books *books = &((const struct codebook *)slice->tensor->state)->books;

    return qfs_weight_encode(slice, slice->values, qfs_described_loops(slice->cpu)->scalars, books,
                             decoded, error) &&
           (slice->index > 0 || slice->put(slice, QFS_WEIGHT_OWN, 0, books->entries,
                                           books->count * sizeof books->entries[0], error));
}

static void codebook_free(void *codebook)
{
    g_free(((struct codebook *)codebook)->histogram);
    g_free(codebook);
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder coder = {survey, merge, conclude, encode};
    cJSON *settings = qfs_weight_describe(draft, made, "codebook", &coder, sizeof(struct codebook));
    uint32_t levels = draft->request->levels;
    uint8_t sizes[QFS_SCALAR_BOOKS_MAX];

    ((struct codebook *)made->state)->reach = SCALED_REACH;
    made->free_state = codebook_free;
    made->scratch_size = sizeof(struct qfs_histogram);
    qfs_weight_add_scaled(draft, made, levels > 1 ? ".indices_per_level" : ".indices", "U8", 8,
                          levels);
    if (levels == 1) {
        qfs_output_add(draft, made, ".codebook", "F32", qfs_shape_flat(QFS_SCALAR_ENTRIES), NULL);
        return;
    }
    qfs_json_add_count(settings, "residual_levels", levels);
    qfs_output_add(draft, made, ".codebooks", "F32",
                   (struct qfs_shape){2, {levels, QFS_SCALAR_ENTRIES}}, NULL);
    qfs_output_add(draft, made, ".codebook_sizes", "U8", qfs_shape_flat(levels),
                   memset(sizes, QFS_SCALAR_ENTRIES, sizeof sizes));
}

const struct qfs_output_convention qfs_output_codebook = QFS_DESCRIBED_CONVENTION("codebook", add);

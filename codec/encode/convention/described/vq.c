/*
 * Vector quantization: a codebook for each tensor, learned from its scaled vectors. The error of
 * one counts with the square of its scale. A small tensor gives them all, with that weight. A large
 * one gives a sample: a vector for each `spacing` of weight that goes by.
 */
#include "codec/base/size.h"
#include "codec/encode/convention/described/kmeans.h"
#include "codec/encode/convention/described/weight.h"
#include "codec/encode/format/common.h"

enum {
    POINTS_MAX = 64 * 1024,
};

struct vq {
    struct qfs_weight weight;
    const struct qfs_described_loops *loops;
    struct qfs_points points; /* during the survey */
    double total, spacing;
    uint64_t draws;
    struct qfs_vector_book book;
};

static void add_point(struct vq *vq, const float *group, size_t count, size_t index, float scale,
                      double weight)
{
    float *values = vq->points.vectors[vq->points.count].values;
    float inverse = reciprocal(scale);

    for (size_t i = 0, at = index * QFS_VECTOR_LENGTH; i < QFS_VECTOR_LENGTH; i++, at++)
        values[i] = at < count ? group[at] * inverse : 0;
    vq->points.weights[vq->points.count++] = weight;
}

/* Evenly below `count`, by Knuth's linear congruential generator. */
static size_t draw(struct vq *vq, size_t count)
{
    vq->draws = vq->draws * 6364136223846793005U + 1442695040888963407U;
    return (vq->draws >> 32) * count >> 32;
}

static void thin_sample(struct vq *vq)
{
    vq->spacing *= 2;
    vq->points.count /= 2;
    for (size_t i = 0; i < vq->points.count; i++)
        vq->points.vectors[i] = vq->points.vectors[2 * i + 1];
}

static void add_group(struct vq *vq, const float *group, size_t count, float scale)
{
    size_t vectors = qfs_size_divide_up(count, QFS_VECTOR_LENGTH);
    double weight = (double)scale * scale;

    if (vq->spacing == 0) {
        for (size_t i = 0; weight > 0 && i < vectors; i++)
            add_point(vq, group, count, i, scale, weight);
        return;
    }
    vq->total += weight * (double)vectors;
    while (vq->total > POINTS_MAX * vq->spacing)
        thin_sample(vq);
    while ((double)(vq->points.count + 1) * vq->spacing <= vq->total)
        add_point(vq, group, count, draw(vq, vectors), scale, 1);
}

static void survey(const struct qfs_output_slice *slice)
{
    const struct qfs_described_loops *loops = qfs_described_loops(slice->cpu);
    size_t group = ((const struct qfs_weight *)slice->tensor->state)->group;
    size_t length = qfs_weight_stretch_length(slice);
    float *scales = slice->scratch;

    for (size_t first = 0; first < slice->count; first += length) {
        for (size_t at = 0; at < length; at += group)
            *scales++ = loops->vector_scale(slice->values + first + at, MIN(group, length - at));
    }
}

static void merge(const struct qfs_output_slice *slice)
{
    struct vq *vq = slice->tensor->state;
    size_t group = vq->weight.group;
    size_t length = qfs_weight_stretch_length(slice);
    const float *scales = slice->scratch;

    if (slice->index == 0) {
        vq->loops = qfs_described_loops(slice->cpu);
        vq->points =
            (struct qfs_points){g_new(struct qfs_vector, POINTS_MAX), g_new(double, POINTS_MAX)};
    }
    for (size_t first = 0; first < slice->count; first += length) {
        for (size_t at = 0; at < length; at += group)
            add_group(vq, slice->values + first + at, MIN(group, length - at), *scales++);
    }
}

static void drop_points(struct vq *vq)
{
    g_free(vq->points.vectors);
    g_free(vq->points.weights);
    vq->points = (struct qfs_points){0};
}

static bool conclude(const struct qfs_output_tensor *tensor)
{
    struct vq *vq = tensor->state;

    qfs_kmeans_vectors(vq->loops, vq->points, &vq->book);
    drop_points(vq);
    return false;
}

static bool encode(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    const struct vq *vq = slice->tensor->state;

    return qfs_weight_encode(slice, slice->values, vq->loops->vectors, &vq->book, decoded, error) &&
           (slice->index > 0 ||
            slice->put(slice, QFS_WEIGHT_OWN, 0, vq->book.entries, sizeof vq->book.entries, error));
}

static void vq_free(void *vq)
{
    drop_points(vq);
    g_free(vq);
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder coder = {survey, merge, conclude, encode};
    cJSON *settings = qfs_weight_describe(draft, made, "codebook", &coder, sizeof(struct vq));
    struct vq *vq = made->state;

    /* Less than the square of any float. */
    if (vq->weight.rows * qfs_size_divide_up(vq->weight.columns, QFS_VECTOR_LENGTH) > POINTS_MAX)
        vq->spacing = 0x1p-320;
    made->free_state = vq_free;
    qfs_json_add_text(settings, "codebook_source", "vq");
    qfs_weight_add_scaled(draft, made, ".indices", "U8", 8 / QFS_VECTOR_LENGTH, 1);
    qfs_output_add(draft, made, ".codebook", "F32",
                   (struct qfs_shape){2, {QFS_VECTOR_ENTRIES, QFS_VECTOR_LENGTH}}, NULL);
}

const struct qfs_output_convention qfs_output_vq = QFS_DESCRIBED_CONVENTION("vq", add);

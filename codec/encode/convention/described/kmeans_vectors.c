/* Cuts the points into cells of about equal error, and moves their centres by Lloyd's steps. */
#include "codec/encode/convention/described/kmeans.h"

#include <glib.h>

#define EACH_AXIS(a) for (size_t a = 0; (a) < QFS_VECTOR_LENGTH; (a)++)

enum {
    STEPS = 12,
};

/* Centres creep the same way step after step, so going past the mean gets there sooner. */
#define OVERSHOOT 1.8

struct sums {
    double weight, values[QFS_VECTOR_LENGTH];
};

struct cell {
    struct qfs_points points;
    struct qfs_vector centre;
    size_t widest; /* axis */
    double error;
};

static void add_point(struct sums *sums, struct qfs_points points, size_t i)
{
    double weight = points.weights[i];

    sums->weight += weight;
    EACH_AXIS(a) sums->values[a] += weight * points.vectors[i].values[a];
}

static struct cell cell_of(struct qfs_points points)
{
    struct cell cell = {points};
    struct sums sums = {0};
    double squares[QFS_VECTOR_LENGTH] = {0};

    for (size_t i = 0; i < points.count; i++) {
        add_point(&sums, points, i);
        EACH_AXIS(a)
        squares[a] += points.weights[i] * points.vectors[i].values[a] * points.vectors[i].values[a];
    }
    for (size_t a = 0; points.count > 0 && a < QFS_VECTOR_LENGTH; a++) {
        double mean = sums.values[a] / sums.weight;

        cell.centre.values[a] = (float)mean;
        squares[a] -= mean * sums.values[a];
        cell.error += squares[a];
        cell.widest = squares[a] > squares[cell.widest] ? a : cell.widest;
    }
    return cell;
}

/* Puts the points below the centre first, and returns their number. */
static size_t partition(const struct cell *cell)
{
    struct qfs_points points = cell->points;
    size_t below = 0;

    for (size_t i = 0; i < points.count; i++) {
        struct qfs_vector vector = points.vectors[i];
        double weight = points.weights[i];
        bool is_below = points.vectors[i].values[cell->widest] < cell->centre.values[cell->widest];

        points.vectors[i] = points.vectors[below];
        points.weights[i] = points.weights[below];
        points.vectors[below] = vector;
        points.weights[below] = weight;
        below += is_below;
    }
    return below;
}

/* Entries for which there is no cell are 0. */
static void cut(struct qfs_points points, struct qfs_vector_book *book)
{
    struct cell cells[QFS_VECTOR_ENTRIES] = {cell_of(points)};

    for (size_t count = 1; count < QFS_VECTOR_ENTRIES;) {
        struct cell *worst = cells;

        for (size_t i = 1; i < count; i++)
            worst = cells[i].error > worst->error ? &cells[i] : worst;
        if (worst->error <= 0)
            break;

        struct qfs_points all = worst->points;
        size_t below = partition(worst);

        worst->error = 0;
        if (below > 0 && below < all.count) {
            *worst = cell_of((struct qfs_points){all.vectors, all.weights, below});
            cells[count++] = cell_of(
                (struct qfs_points){all.vectors + below, all.weights + below, all.count - below});
        }
    }
    for (size_t i = 0; i < QFS_VECTOR_ENTRIES; i++)
        book->entries[i] = cells[i].centre;
}

static void move_to_means(struct qfs_points points, const uint8_t *nearest, double stride,
                          struct qfs_vector_book *book)
{
    struct sums sums[QFS_VECTOR_ENTRIES] = {{0}};

    for (size_t i = 0; i < points.count; i++)
        add_point(&sums[nearest[i]], points, i);
    for (size_t e = 0; e < QFS_VECTOR_ENTRIES; e++) {
        float *centre = book->entries[e].values;

        for (size_t a = 0; sums[e].weight > 0 && a < QFS_VECTOR_LENGTH; a++)
            centre[a] =
                (float)(centre[a] + stride * (sums[e].values[a] / sums[e].weight - centre[a]));
    }
}

void qfs_kmeans_vectors(const struct qfs_described_loops *loops, struct qfs_points points,
                        struct qfs_vector_book *book)
{
    g_autofree uint8_t *nearest = g_malloc(points.count);

    cut(points, book);
    loops->prepare_vectors(book);
    for (int step = 1; step <= STEPS; step++) {
        loops->nearest_vectors(book, (const float *)points.vectors, points.count, nearest);
        move_to_means(points, nearest, step < STEPS ? OVERSHOOT : 1, book);
        loops->prepare_vectors(book);
    }
}

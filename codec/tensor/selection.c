#include "codec/tensor/selection.h"

#include <string.h>

enum {
    TILE_ROWS = 16,
};

struct reading {
    struct qfs_selection_source source;
    uint64_t first;
    size_t count;
    float *values;
    GError **error;
};

/* A list of floats or of parts follows it, in the same allocation. */
struct qfs_selection {
    bool (*read)(const struct qfs_selection *selection, struct reading reading);
    uint64_t count;
    bool transposes;
    const struct qfs_selection *from;
    union {
        const struct qfs_tensor *tensor;
        bool is_zero;
        struct {
            uint64_t period, first, length;
        } cut;
        struct {
            uint64_t rows, columns, run;
        } matrix;
        struct {
            qfs_value_fn *function;
            float constant;
        } change;
    };
};

uint64_t qfs_selection_count(const struct qfs_selection *selection)
{
    return selection->count;
}

bool qfs_selection_transposes(const struct qfs_selection *selection)
{
    return selection->transposes;
}

static const struct qfs_selection *keep(GPtrArray *owner, struct qfs_selection selection,
                                        const void *list, size_t list_size)
{
    struct qfs_selection *kept = g_malloc(sizeof selection + list_size);

    *kept = selection;
    kept->transposes |= selection.from && selection.from->transposes;
    if (list)
        memcpy(kept + 1, list, list_size);
    g_ptr_array_add(owner, kept);
    return kept;
}

bool qfs_selection_read(const struct qfs_selection *selection, struct qfs_selection_source source,
                        uint64_t first, size_t count, float *values, GError **error)
{
    return count == 0 ||
           selection->read(selection, (struct reading){source, first, count, values, error});
}

/* Reads from another selection, on behalf of `reading`. */
static bool read_from(const struct qfs_selection *from, struct reading reading, uint64_t first,
                      size_t count, float *values)
{
    return qfs_selection_read(from, reading.source, first, count, values, reading.error);
}

static bool read_tensor(const struct qfs_selection *selection, struct reading reading)
{
    return reading.source.read(reading.source.context, selection->tensor, reading.first,
                               reading.count, reading.values, reading.error);
}

const struct qfs_selection *qfs_selection_tensor(GPtrArray *owner, const struct qfs_tensor *tensor)
{
    return keep(
        owner,
        (struct qfs_selection){read_tensor, qfs_shape_values(&tensor->shape), .tensor = tensor},
        NULL, 0);
}

static bool read_floats(const struct qfs_selection *selection, struct reading reading)
{
    if (selection->is_zero)
        memset(reading.values, 0, reading.count * sizeof(float));
    else
        memcpy(reading.values, (const float *)(selection + 1) + reading.first,
               reading.count * sizeof(float));
    return true;
}

const struct qfs_selection *qfs_selection_floats(GPtrArray *owner, const float *values,
                                                 uint64_t count)
{
    return keep(owner, (struct qfs_selection){read_floats, count, .is_zero = !values}, values,
                values ? count * sizeof(float) : 0);
}

static bool read_every_other(const struct qfs_selection *selection, struct reading reading)
{
    g_autofree float *both = g_new(float, 2 * reading.count);

    if (!read_from(selection->from, reading, 2 * reading.first, 2 * reading.count, both))
        return false;
    for (size_t i = 0; i < reading.count; i++)
        reading.values[i] = both[2 * i + selection->cut.first];
    return true;
}

static bool read_cut(const struct qfs_selection *selection, struct reading reading)
{
    uint64_t length = selection->cut.length;

    for (size_t done = 0, piece; done < reading.count; done += piece) {
        uint64_t at = reading.first + done;

        piece = MIN(reading.count - done, length - at % length);
        if (!read_from(selection->from, reading,
                       at / length * selection->cut.period + selection->cut.first + at % length,
                       piece, reading.values + done))
            return false;
    }
    return true;
}

const struct qfs_selection *qfs_selection_cut(GPtrArray *owner, const struct qfs_selection *from,
                                              uint64_t period, uint64_t first, uint64_t length)
{
    return keep(owner,
                (struct qfs_selection){period == 2 && length == 1 ? read_every_other : read_cut,
                                       from->count / period * length, .from = from,
                                       .cut = {period, first, length}},
                NULL, 0);
}

/* How many values of a row of the old matrix come before value `at` of its transpose. */
static uint64_t count_before(const struct qfs_selection *selection, uint64_t row, uint64_t at)
{
    uint64_t run = selection->matrix.run;
    uint64_t new_row = selection->matrix.rows * run;

    return at / new_row * run + CLAMP(at % new_row, row * run, (row + 1) * run) - row * run;
}

/* What a range within one matrix needs of one old row. */
struct stretch {
    uint64_t low, high;
    const float *values;
};

/* Taking a few old rows together fills whole cache lines of the new ones. */
static void scatter(const struct qfs_selection *selection, const struct stretch *stretches,
                    uint64_t first_row, size_t count, struct reading reading)
{
    uint64_t run = selection->matrix.run;
    uint64_t new_row = selection->matrix.rows * run;

    for (uint64_t column = reading.first / new_row;
         column * new_row < reading.first + reading.count; column++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t at = MAX(stretches[i].low, column * run);
            uint64_t end = MIN(stretches[i].high, (column + 1) * run);
            uint64_t to =
                column * new_row + (first_row + i) * run + (at - column * run) - reading.first;

            if (run == 1 && at < end)
                reading.values[to] = stretches[i].values[at - stretches[i].low];
            else if (at < end)
                memcpy(reading.values + to, stretches[i].values + (at - stretches[i].low),
                       (end - at) * sizeof(float));
        }
    }
}

/* The range lies within the matrix that begins at `start`. Each old row takes one read. */
static bool read_matrix(const struct qfs_selection *selection, struct reading reading,
                        uint64_t start, float *spare)
{
    uint64_t row_values = selection->matrix.columns * selection->matrix.run;

    reading.first -= start;
    for (uint64_t row = 0; row < selection->matrix.rows; row += TILE_ROWS) {
        size_t count = MIN(TILE_ROWS, selection->matrix.rows - row);
        struct stretch stretches[TILE_ROWS];
        float *free_space = spare;

        for (size_t i = 0; i < count; i++) {
            uint64_t low = count_before(selection, row + i, reading.first);
            uint64_t high = count_before(selection, row + i, reading.first + reading.count);

            if (!read_from(selection->from, reading, start + (row + i) * row_values + low,
                           high - low, free_space))
                return false;
            stretches[i] = (struct stretch){low, high, free_space};
            free_space += high - low;
        }
        scatter(selection, stretches, row, count, reading);
    }
    return true;
}

static bool read_transposed(const struct qfs_selection *selection, struct reading reading)
{
    uint64_t size = selection->matrix.rows * selection->matrix.columns * selection->matrix.run;
    g_autofree float *spare = g_new0(float, reading.count);

    for (size_t left = reading.count; left > 0; left -= reading.count) {
        reading.count = MIN(left, size - reading.first % size);
        if (!read_matrix(selection, reading, reading.first / size * size, spare))
            return false;
        reading.first += reading.count;
        reading.values += reading.count;
    }
    return true;
}

const struct qfs_selection *qfs_selection_transpose(GPtrArray *owner,
                                                    const struct qfs_selection *from, uint64_t rows,
                                                    uint64_t columns, uint64_t run)
{
    if (rows == 1 || columns == 1)
        return from;
    return keep(owner,
                (struct qfs_selection){read_transposed, from->count, run == 1, from,
                                       .matrix = {rows, columns, run}},
                NULL, 0);
}

static bool read_joined(const struct qfs_selection *selection, struct reading reading)
{
    const struct qfs_selection *const *part = (const void *)(selection + 1);
    uint64_t at = reading.first;

    for (size_t done = 0, piece; done < reading.count; done += piece, at += piece) {
        while (at >= (*part)->count)
            at -= (*part++)->count;
        piece = MIN(reading.count - done, (*part)->count - at);
        if (!read_from(*part, reading, at, piece, reading.values + done))
            return false;
    }
    return true;
}

const struct qfs_selection *qfs_selection_join(GPtrArray *owner, const GPtrArray *parts)
{
    struct qfs_selection joined = {read_joined};

    for (guint i = 0; i < parts->len; i++) {
        const struct qfs_selection *part = parts->pdata[i];

        joined.count += part->count;
        joined.transposes |= part->transposes;
    }
    return keep(owner, joined, parts->pdata, parts->len * sizeof(void *));
}

static bool read_changed(const struct qfs_selection *selection, struct reading reading)
{
    if (!selection->from->read(selection->from, reading))
        return false;
    for (size_t i = 0; i < reading.count; i++)
        reading.values[i] =
            selection->change.function(reading.values[i], selection->change.constant);
    return true;
}

const struct qfs_selection *qfs_selection_apply(GPtrArray *owner, const struct qfs_selection *from,
                                                qfs_value_fn *function, float constant)
{
    return keep(owner,
                (struct qfs_selection){read_changed, from->count, .from = from,
                                       .change = {function, constant}},
                NULL, 0);
}

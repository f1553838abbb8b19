#include "codec/model/layout/edit.h"

#include "codec/base/size.h"
#include "codec/tensor/rearrange.h"

#include <string.h>

/* For each output channel, a matrix with a row for each place in the kernel is transposed. */
static bool put_channels_first(struct qfs_tensor *tensor, GError **error)
{
    struct qfs_shape shape = tensor->shape;
    uint64_t values = qfs_shape_values(&shape);

    if (shape.rank < 3 || values == 0)
        return qfs_fail(error, "it should be the weight of a convolution");

    uint64_t channels = shape.dims[shape.rank - 1];
    uint64_t places = values / shape.dims[0] / channels;

    memmove(shape.dims + 2, shape.dims + 1, (shape.rank - 2) * sizeof *shape.dims);
    shape.dims[1] = channels;
    tensor->shape = (struct qfs_shape){3, {shape.dims[0], places, channels}};
    return (places == 1 || channels == 1 || qfs_tensor_transpose(tensor, error)) &&
           qfs_tensor_reshape(tensor, &shape, error);
}

static bool flatten(struct qfs_tensor *tensor, GError **error)
{
    const uint64_t *dims = tensor->shape.dims;

    if (tensor->shape.rank != 3)
        return qfs_fail(error, "it should be a stack of matrices");
    tensor->shape = (struct qfs_shape){2, {qfs_size_multiply(dims[0], dims[1]), dims[2]}};
    return true;
}

static bool subtract_one(struct qfs_tensor *tensor, GError **error)
{
    return qfs_tensor_widen(tensor, error) && qfs_tensor_shift(tensor, -1, error);
}

static bool shape_as_vector(struct qfs_tensor *tensor, GError **error)
{
    uint64_t values = qfs_shape_values(&tensor->shape);

    if (tensor->shape.rank > 0 && tensor->shape.dims[tensor->shape.rank - 1] != values)
        return qfs_fail(error, "it should be a vector");
    tensor->shape = (struct qfs_shape){1, {values}};
    return true;
}

static bool shape_as_3d_vector(struct qfs_tensor *tensor, GError **error)
{
    return shape_as_vector(tensor, error) &&
           qfs_tensor_reshape(tensor, &(struct qfs_shape){3, {1, 1, tensor->shape.dims[0]}}, error);
}

static const struct {
    enum qfs_edit edit;
    bool (*make)(struct qfs_tensor *tensor, GError **error);
} editors[] = {
    {QFS_TRANSPOSE, qfs_tensor_transpose},
    {QFS_CHANNELS_FIRST, put_channels_first},
    {QFS_FLATTEN, flatten},
    {QFS_LESS_ONE, subtract_one},
    {QFS_AS_VECTOR, shape_as_vector},
    {QFS_AS_3D_VECTOR, shape_as_3d_vector},
};

bool qfs_tensor_edit(struct qfs_tensor *tensor, unsigned edits, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(editors); i++) {
        if ((edits & editors[i].edit) && !editors[i].make(tensor, error))
            return false;
    }
    return true;
}

#include "codec/view/block.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"

enum {
    VALUE_BYTES = 2,
};

G_STATIC_ASSERT(QFS_TRANSFORM_MAX *VALUE_BYTES <= QFS_BLOCK_MARGIN);

struct qfs_block qfs_block_at(const struct qfs_extent *extent, uint64_t offset)
{
    size_t stride = (size_t)qfs_job_stride(&extent->recipe->method) * VALUE_BYTES;
    size_t index = (offset - extent->offset) / stride;

    return (struct qfs_block){extent, extent->first_block + index, extent->offset + index * stride,
                              MIN(stride, extent->size - index * stride)};
}

struct qfs_block qfs_block_trim(struct qfs_block block, uint64_t start, uint64_t end)
{
    size_t unit = (size_t)block.extent->recipe->method.unit_values * VALUE_BYTES;
    size_t skipped = (start - block.offset) / unit * unit;

    block.size = MIN(block.size, qfs_size_round_up(end - block.offset, unit)) - skipped;
    block.offset += skipped;
    return block;
}

uint64_t qfs_block_first_value(const struct qfs_block *block)
{
    return (block->offset - block->extent->offset) / VALUE_BYTES;
}

struct qfs_job qfs_block_job(const struct qfs_block *block)
{
    return qfs_recipe_job(block->extent->recipe, qfs_block_first_value(block),
                          (uint32_t)(block->size / VALUE_BYTES), QFS_OUTPUT_BF16);
}

#include "codec/view/block.h"

#include "codec/base/size.h"
#include "codec/tensor/fetch.h"

static size_t value_size(const struct qfs_block *block)
{
    return block->extent->type->block_bytes;
}

struct qfs_block qfs_block_at(const struct qfs_extent *extent, uint64_t offset)
{
    size_t stride = qfs_extent_block_size(extent);
    size_t index = (offset - extent->offset) / stride;

    return (struct qfs_block){extent, extent->first_block + index, extent->offset + index * stride,
                              MIN(stride, extent->size - index * stride)};
}

uint64_t qfs_block_boundary(const struct qfs_view *view, uint64_t near)
{
    if (near >= view->size || near < g_bytes_get_size(view->header))
        return MIN(near, view->size);

    const struct qfs_extent *extent = qfs_view_find(view, near);

    return qfs_extent_has_blocks(extent) ? qfs_block_at(extent, near).offset : near;
}

struct qfs_block qfs_block_trim(struct qfs_block block, uint64_t start, uint64_t end)
{
    size_t values = qfs_block_is_band(&block) ? 1 : block.extent->recipe->method.unit_values;
    size_t unit = values * value_size(&block);
    size_t skipped = (start - block.offset) / unit * unit;

    block.size = MIN(block.size, qfs_size_round_up(end - block.offset, unit)) - skipped;
    block.offset += skipped;
    return block;
}

uint64_t qfs_block_first_value(const struct qfs_block *block)
{
    return (block->offset - block->extent->offset) / value_size(block);
}

struct qfs_job qfs_block_job(const struct qfs_block *block)
{
    return qfs_recipe_job(block->extent->recipe, qfs_block_first_value(block),
                          (uint32_t)(block->size / value_size(block)), block->extent->output);
}

struct qfs_band qfs_block_band(const struct qfs_block *block)
{
    const struct qfs_extent *extent = block->extent;

    return qfs_band_make(extent->recipe, block->index - extent->first_block, extent->output);
}

struct qfs_band_target qfs_block_target(const struct qfs_block *block, void *output)
{
    uint64_t skipped = block->offset - qfs_block_at(block->extent, block->offset).offset;

    return (struct qfs_band_target){output, skipped / value_size(block),
                                    (skipped + block->size) / value_size(block)};
}

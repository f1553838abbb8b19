#include "codec/view/block.h"

#include "codec/base/size.h"

#include <string.h>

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

static uint64_t first_value(const struct qfs_block *block)
{
    return (block->offset - block->extent->offset) / VALUE_BYTES;
}

struct qfs_job qfs_block_job(const struct qfs_block *block)
{
    return qfs_job_cut(&block->extent->recipe->method, first_value(block),
                       (uint32_t)(block->size / VALUE_BYTES), QFS_OUTPUT_BF16);
}

bool qfs_block_fetch(const struct qfs_block *block, const struct qfs_job *job, void *input,
                     GError **error)
{
    const struct qfs_span *spans = block->extent->recipe->operands;

    for (int i = 0; i < QFS_OPERANDS_MAX && spans[i].source; i++) {
        const struct qfs_slice *slice = &job->slices[i];
        bool is_last = i + 1 == QFS_OPERANDS_MAX || !spans[i + 1].source;
        uint32_t end = is_last ? job->input_size : job->slices[i + 1].at;
        uint64_t offset =
            spans[i].offset + qfs_rate_offset(job->method.rates[i], first_value(block));

        if (!qfs_source_read(spans[i].source, (char *)input + slice->at, slice->size, offset,
                             error))
            return false;
        if ((is_last || spans[i + 1].source != spans[i].source) &&
            !qfs_source_verify(spans[i].source, error))
            return false;
        memset((char *)input + slice->at + slice->size, 0, end - slice->at - slice->size);
    }
    return true;
}

static void request_extent(const struct qfs_extent *extent, uint64_t start, uint64_t end)
{
    const struct qfs_recipe *recipe = extent->recipe;

    for (int i = 0; i < QFS_OPERANDS_MAX && recipe->operands[i].source; i++) {
        struct qfs_rate rate =
            recipe->verbatim ? (struct qfs_rate){VALUE_BYTES, 1} : recipe->method.rates[i];
        uint64_t from = qfs_rate_offset(rate, (start - extent->offset) / VALUE_BYTES);
        uint64_t to = qfs_rate_offset(rate, (end - extent->offset) / VALUE_BYTES) + rate.bytes;

        qfs_request_pages(recipe->operands[i].source->fd, recipe->operands[i].offset + from,
                          to - from);
    }
}

void qfs_view_request_sources(const struct qfs_view *view, struct qfs_range range)
{
    uint64_t end = MIN(range.offset + range.size, view->size);

    for (uint64_t at = MAX(range.offset, g_bytes_get_size(view->header)); at < end;) {
        const struct qfs_extent *extent = qfs_view_find(view, at);
        uint64_t next = MIN(end, extent->offset + extent->size);

        request_extent(extent, at, next);
        at = next;
    }
}

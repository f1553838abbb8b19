#include "codec/tensor/gather.h"

#include <string.h>

enum {
    /* Copying this many bytes in vain takes as long as another call to the kernel. */
    GAP_MAX = 4096,
    /* A piece this long is worth a call, if the alternative is to read more than twice as much. */
    PIECE_MIN = 1024,
    SPAN_MAX = 64 << 10,
};

bool qfs_gathering_reads_gap(uint64_t size, uint64_t gap)
{
    return gap <= GAP_MAX && (size < PIECE_MIN || gap <= size);
}

bool qfs_gathering_from_source(const void *from, void *buffer, size_t size, uint64_t offset,
                               GError **error)
{
    return qfs_source_read(from, buffer, size, offset, error);
}

bool qfs_gathering_flush(struct qfs_gathering *gathering, GError **error)
{
    char span[SPAN_MAX];
    char *target = gathering->count == 1 ? gathering->output : span;

    if (gathering->count > 0 &&
        !gathering->read(gathering->from, target, gathering->end - gathering->start,
                         gathering->start, error))
        return false;
    for (unsigned i = 0; i < gathering->count; i++) {
        if (target == span)
            memcpy(gathering->output, span + gathering->pieces[i].from_start,
                   gathering->pieces[i].size);
        gathering->output += gathering->pieces[i].size + gathering->padding;
    }
    gathering->count = 0;
    return true;
}

bool qfs_gathering_add(struct qfs_gathering *gathering, uint64_t offset, size_t size,
                       GError **error)
{
    bool is_near =
        offset >= gathering->end && qfs_gathering_reads_gap(size, offset - gathering->end) &&
        offset + size - gathering->start <= SPAN_MAX && gathering->count < QFS_GATHERING_PIECES_MAX;

    if (!is_near && !qfs_gathering_flush(gathering, error))
        return false;
    if (gathering->count == 0)
        gathering->start = offset;
    gathering->end = offset + size;
    gathering->pieces[gathering->count].from_start = (uint32_t)(offset - gathering->start);
    gathering->pieces[gathering->count++].size = (uint32_t)size;
    return true;
}

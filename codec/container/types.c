#include "codec/container/types.h"

#include "codec/container/gguf.h"
#include "codec/container/safetensors.h"
#include "codec/container/sniff.h"

const struct qfs_container_type qfs_safetensors = {
    .name = "safetensors",
    .extensions = {".safetensors", ".sft"},
    .read = qfs_safetensors_read,
    .may_have_index = true,
    .is_loadable = true,
};

const struct qfs_container_type qfs_gguf = {
    .name = "GGUF",
    .extensions = {".gguf"},
    .magic = "GGUF",
    .read = qfs_gguf_read,
    .may_have_trailer = true,
    .has_block_types = true,
    .holds_documents = true,
    .widens_small_tensors = true,
};

const struct qfs_container_type *const qfs_container_types[] = {&qfs_safetensors, &qfs_gguf, NULL};

bool qfs_container_read(struct qfs_container *container, const struct qfs_source *source,
                        GError **error)
{
    if (!container->first_source)
        container->first_source = source;
    container->file_count++;
    container->size += (uint64_t)source->stat.st_size;
    return (qfs_sniff(source, container->type, qfs_container_types, error) &&
            container->type->read(container, source, error)) ||
           qfs_source_blame(source, error);
}

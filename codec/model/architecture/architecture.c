#include "codec/container/gguf_field.h"
#include "codec/model/mapping.h"

bool qfs_mapping_architecture(struct qfs_model *model, GError **error)
{
    g_autofree char *name = qfs_gguf_text(model->container, "general.architecture", NULL);

    return name ? qfs_fail(error, "its architecture \"%.100s\" is unknown", name)
                : qfs_fail(error, "it names no architecture");
}

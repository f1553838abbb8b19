/* PersonaPlex's int4 and turbo2bit: flat groups, with the shape in companions. */
#include "codec/base/size.h"
#include "codec/base/text.h"
#include "codec/encode/convention/convention.h"
#include "codec/encode/encoder.h"
#include "codec/kernel/method.h"

enum {
    VALUES_MIN = 1024,
};

static void add_shape(struct qfs_output_draft *draft, const struct qfs_output_tensor *made,
                      const char *shape_suffix, const char *count_suffix)
{
    const struct qfs_shape *shape = &made->from->shape;

    qfs_output_add(draft, made, shape_suffix, "I64", qfs_shape_flat(shape->rank), shape->dims);
    qfs_output_add(draft, made, count_suffix, "I64", qfs_shape_flat(1),
                   &(uint64_t){qfs_shape_values(shape)});
}

static void add_int4(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    made->method = qfs_method_int4(QFS_ENCODE_NIBBLE_GROUP);
    made->values = qfs_size_round_up(made->values, QFS_ENCODE_NIBBLE_GROUP);
    qfs_output_add(draft, made, "", "U8", qfs_shape_flat(made->values / 2), NULL);
    qfs_output_add(draft, made, ".__scales__", "F16",
                   qfs_shape_flat(made->values / QFS_ENCODE_NIBBLE_GROUP), NULL);
    add_shape(draft, made, ".__shape__", ".__numel__");
}

static void add_turbo2bit(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    const uint64_t group = QFS_ENCODE_TURBO2_GROUP;

    made->method = qfs_method_turbo2(QFS_ENCODE_TURBO2_GROUP, QFS_ENCODE_TURBO2_GROUP);
    made->values = qfs_size_round_up(made->values, group);
    qfs_output_add(draft, made, ".packed", "U8", qfs_shape_flat(made->values / 4), NULL);
    qfs_output_add(draft, made, ".scales", "F16", qfs_shape_flat(made->values / group), NULL);
    qfs_output_add(draft, made, ".gs", "I64", qfs_shape_flat(1), &group);
    qfs_output_add(draft, made, ".np2", "I64", qfs_shape_flat(1), &group);
    add_shape(draft, made, ".shape", ".numel");
}

static bool takes(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor)
{
    static const char *const spared[] = {"*norm*",         "*bias*", "*embed*",
                                         "*positional*",   "*rope*", "*depformer_emb*",
                                         "*depformer_in*", NULL};

    return tensor->shape.rank >= 2 && qfs_shape_values(&tensor->shape) >= VALUES_MIN &&
           !qfs_text_matches(tensor->name, spared);
}

const struct qfs_output_convention qfs_output_int4 = {"int4", takes, add_int4};
const struct qfs_output_convention qfs_output_turbo2bit = {"turbo2bit", takes, add_turbo2bit};

/*
 * compressed-tensors, in the schemes that need no calibration. The tensors are drawn in
 * codec/scheme/convention/compressed_tensors/compressed_tensors.c.
 */
#include "codec/base/text.h"
#include "codec/encode/convention/convention.h"
#include "codec/encode/convention/modules.h"
#include "codec/encode/encoder.h"
#include "codec/kernel/code.h"
#include "codec/model/files/side_file.h"

#include <math.h>

enum {
    GROUP_LEAST = 32, /* that vLLM's kernels take */
    OPERAND_CODES = 0,
    OPERAND_SCALES,
    OPERAND_GLOBAL_SCALE,
};

/* Any level times any scale that is tried for such a value is still finite. */
#define MAGNITUDE_MAX 0x1p125F
/* The largest E4M3 scale times the largest E2M1 level. */
#define NVFP4_REACH (448.0F * 6)

struct scheme {
    enum qfs_searched type;
    struct qfs_code code;
    const char *format, *strategy;
    const char *codes_type, *scales_type;
    const char *torch_scales_type; /* unless it is the model's */
    uint32_t group;                /* 0 where the request has it, or a row has one scale */
};

/* What the tensors of a file share while it is laid out. */
struct choices {
    struct qfs_modules *modules;
    uint32_t group;     /* 0 for a row */
    GHashTable *joints; /* of struct joint, by qfs_modules_joint_name() */
};

/* The state of the tensors that have one global scale. It is counted. */
struct joint {
    const struct scheme *scheme;
    float largest;
};

static bool has_global_scale(const struct scheme *scheme)
{
    return scheme->type == QFS_SEARCHED_NVFP4;
}

/* Those with a scale for each row also have their activations quantized, a token at a time. */
static bool is_by_row(const struct scheme *scheme)
{
    return scheme->code.bits == 8;
}

static void survey(const struct qfs_output_slice *slice)
{
    *(float *)slice->scratch = qfs_searcher_for(slice->cpu)->largest(slice->values, slice->count);
}

static void merge(const struct qfs_output_slice *slice)
{
    struct joint *joint = slice->tensor->state;

    joint->largest = MAX(joint->largest, *(const float *)slice->scratch);
}

/* Its bound keeps the quotient of every scale a normal float. */
static float global_scale(const struct joint *joint)
{
    return joint->largest > 0 ? fminf(NVFP4_REACH / joint->largest, 0x1p116F) : 1;
}

static bool encode(const struct qfs_output_slice *slice, float *decoded, GError **error)
{
    const struct qfs_method *method = &slice->tensor->method;
    const struct joint *joint = slice->tensor->state;
    const struct qfs_searcher *searcher = qfs_searcher_for(slice->cpu);
    struct qfs_job job = qfs_job_cut(method, 0, (uint32_t)slice->count, QFS_OUTPUT_F32);
    uint32_t group = method->rates[OPERAND_SCALES].values;
    size_t scale_size = qfs_dtype_by_name(joint->scheme->scales_type)->block_bytes;
    uint8_t *input = slice->scratch;
    /* Until the job is run, the stored scales are the only use for `decoded`. */
    struct qfs_search search = {
        .type = joint->scheme->type,
        .group = group,
        .global_scale = global_scale(joint),
        .values = slice->values,
        .count = slice->count,
        .codes = input,
        .scales = (void *)(input + job.slices[OPERAND_SCALES].at),
        .stored_scales = decoded,
        .scratch = (void *)(input + job.input_size),
    };

    if (searcher->largest(slice->values, slice->count) > MAGNITUDE_MAX)
        return qfs_fail(error,
                        "its values are too large for %s, as they might overflow once decoded; "
                        "spare it with --keep",
                        slice->tensor->format);
    searcher->run(&search);
    if (!slice->put(slice, OPERAND_CODES,
                    qfs_rate_offset(method->rates[OPERAND_CODES], slice->first), search.codes,
                    job.slices[OPERAND_CODES].size, error) ||
        !slice->put(slice, OPERAND_SCALES, slice->first / group * scale_size, search.stored_scales,
                    slice->count / group * scale_size, error))
        return false;
    qfs_cpu_run(slice->cpu, &job, input, decoded);
    return !has_global_scale(joint->scheme) || slice->index > 0 ||
           slice->put(slice, OPERAND_GLOBAL_SCALE, 0, &search.global_scale, sizeof(float), error);
}

static void choices_free(void *pointer)
{
    struct choices *choices = pointer;

    qfs_modules_free(choices->modules);
    g_hash_table_unref(choices->joints);
    g_free(choices);
}

/* The largest group, up to the usual one, that leaves no more values unquantized than the least. */
static uint32_t fitting_group(const struct qfs_output_draft *draft)
{
    g_autoptr(qfs_modules) most = qfs_modules_new(draft->model, draft->request, GROUP_LEAST);

    for (uint32_t group = draft->request->group_size; group > GROUP_LEAST; group /= 2) {
        g_autoptr(qfs_modules) modules = qfs_modules_new(draft->model, draft->request, group);

        if (qfs_modules_values(modules) == qfs_modules_values(most))
            return group;
    }
    return GROUP_LEAST;
}

static bool begin(struct qfs_output_draft *draft, GError **error)
{
    const struct scheme *scheme = draft->convention->variant;
    const struct qfs_output_request *request = draft->request;

    if (!qfs_documents_text(draft->documents, QFS_CONFIG_NAME))
        return qfs_fail(error,
                        "%s is described in the model's config.json, and it has none; quantize the "
                        "model's folder, which `qfs export -o DIR/` makes from GGUF",
                        request->type);

    struct choices *choices = g_new(struct choices, 1);

    choices->group = !request->group_size          ? scheme->group
                     : request->has_own_group_size ? request->group_size
                                                   : fitting_group(draft);
    choices->modules = qfs_modules_new(draft->model, request, MAX(choices->group, 1));
    choices->joints = g_hash_table_new_full(qfs_text_hash, g_str_equal, g_free, g_rc_box_release);
    draft->state = choices;
    draft->free_state = choices_free;
    return qfs_modules_values(choices->modules) > 0 ||
           qfs_fail(error,
                    "%s is for linear layers whose rows are whole groups, and it has none to "
                    "quantize; choose another type%s",
                    request->type, request->group_size ? " or --group-size" : "");
}

static bool takes(const struct qfs_output_draft *draft, const struct qfs_tensor *tensor)
{
    return qfs_modules_takes(((const struct choices *)draft->state)->modules, tensor);
}

static struct joint *acquire_joint(const struct qfs_output_draft *draft, const char *tensor)
{
    GHashTable *joints = ((const struct choices *)draft->state)->joints;
    g_autofree char *name = qfs_modules_joint_name(tensor);
    struct joint *joint = g_hash_table_lookup(joints, name);

    if (!joint) {
        joint = g_rc_box_new0(struct joint);
        joint->scheme = draft->convention->variant;
        g_hash_table_insert(joints, g_steal_pointer(&name), joint);
    }
    return g_rc_box_acquire(joint);
}

/* transformers 5 joins experts as it loads them, with code of its own that knows fewer formats. */
static const char *note_on_experts(const struct scheme *scheme)
{
    if (has_global_scale(scheme))
        return "transformers 5 loads NVFP4 experts with wrong values; give it a mount of this "
               "folder, or choose mxfp4";
    if (scheme->type == QFS_SEARCHED_INT8)
        return "transformers 5 does not load INT8 experts; give it a mount of this folder, or "
               "choose fp8";
    return NULL;
}

static void add(struct qfs_output_draft *draft, struct qfs_output_tensor *made)
{
    static const struct qfs_output_coder plain = {.encode = encode};
    static const struct qfs_output_coder surveying = {survey, merge, .encode = encode};
    const struct scheme *scheme = draft->convention->variant;
    const struct choices *choices = draft->state;
    const uint64_t *dims = made->from->shape.dims;
    uint32_t group = is_by_row(scheme) ? (uint32_t)dims[1] : choices->group;
    uint64_t word_bits = 8 * (uint64_t)qfs_dtype_by_name(scheme->codes_type)->block_bytes;

    made->method = qfs_method_matrix(scheme->code, scheme->code.bits, group, QFS_OFFSET_NONE);
    made->slice_values = qfs_output_whole_rows(group);
    made->scratch_size =
        qfs_job_cut(&made->method, 0, made->slice_values, QFS_OUTPUT_F32).input_size +
        QFS_SEARCH_SCRATCH_BYTES * (size_t)made->slice_values;
    made->coder = has_global_scale(scheme) ? &surveying : &plain;
    made->state = acquire_joint(draft, made->from->name);
    made->free_state = g_rc_box_release;
    if (qfs_modules_is_expert(made->from))
        draft->note = note_on_experts(scheme);
    qfs_output_add(draft, made, is_by_row(scheme) ? "" : "_packed", scheme->codes_type,
                   (struct qfs_shape){2, {dims[0], dims[1] * scheme->code.bits / word_bits}}, NULL);
    qfs_output_add(draft, made, "_scale", scheme->scales_type,
                   (struct qfs_shape){2, {dims[0], dims[1] / group}}, NULL);
    if (has_global_scale(scheme))
        qfs_output_add(draft, made, "_global_scale", "F32", qfs_shape_flat(1), NULL);
    if (scheme->type == QFS_SEARCHED_INT4)
        qfs_output_add(draft, made, "_shape", "I64", qfs_shape_flat(2), dims);
}

static cJSON *add_arguments(cJSON *group, const char *key, const struct scheme *scheme,
                            bool is_dynamic)
{
    cJSON *arguments = cJSON_AddObjectToObject(group, key);

    qfs_json_add_count(arguments, "num_bits", scheme->code.bits);
    qfs_json_add_text(arguments, "type", scheme->code.kind > QFS_CODE_SIGNED ? "float" : "int");
    qfs_json_add_text(arguments, "strategy", is_dynamic ? "token" : scheme->strategy);
    cJSON_AddTrueToObject(arguments, "symmetric");
    cJSON_AddBoolToObject(arguments, "dynamic", is_dynamic);
    return arguments;
}

static void describe(const struct qfs_output_layout *layout,
                     const struct qfs_output_request *request, cJSON *config)
{
    const struct qfs_output_tensor *tensor =
        &g_array_index(layout->tensors, struct qfs_output_tensor, 0);

    while (!tensor->is_quantized)
        tensor++;

    const struct scheme *scheme = ((const struct joint *)tensor->state)->scheme;
    cJSON *settings = cJSON_AddObjectToObject(config, "quantization_config");

    qfs_json_add_text(settings, "quant_method", "compressed-tensors");
    qfs_json_add_text(settings, "quantization_status", "compressed");
    qfs_json_add_text(settings, "format", scheme->format);

    cJSON *group =
        cJSON_AddObjectToObject(cJSON_AddObjectToObject(settings, "config_groups"), "group_0");

    cJSON_AddItemToArray(cJSON_AddArrayToObject(group, "targets"), cJSON_CreateString("Linear"));
    qfs_json_add_text(group, "format", scheme->format);

    cJSON *weights = add_arguments(group, "weights", scheme, false);

    if (is_by_row(scheme))
        add_arguments(group, "input_activations", scheme, true);
    else
        qfs_json_add_count(weights, "group_size", tensor->method.rates[OPERAND_SCALES].values);
    if (scheme->torch_scales_type)
        qfs_json_add_text(weights, "scale_dtype", scheme->torch_scales_type);
    cJSON_AddItemToObject(settings, "ignore", qfs_modules_ignored(layout));
}

#define CONVENTION(name, ...)                                                            \
    {                                                                                    \
        name, takes, add, begin, .describe = describe, .variant = &(const struct scheme) \
        {                                                                                \
            __VA_ARGS__                                                                  \
        }                                                                                \
    }

const struct qfs_output_convention qfs_output_fp8 = CONVENTION(
    "fp8", QFS_SEARCHED_FP8, {QFS_CODE_E4M3, 8}, "float-quantized", "channel", "F8_E4M3", "BF16");
const struct qfs_output_convention qfs_output_int8 = CONVENTION(
    "int8", QFS_SEARCHED_INT8, {QFS_CODE_SIGNED, 8}, "int-quantized", "channel", "I8", "BF16");
const struct qfs_output_convention qfs_output_w4a16 =
    CONVENTION("w4a16", QFS_SEARCHED_INT4, {QFS_CODE_UNSIGNED, 4, 8}, "pack-quantized", "group",
               "I32", "BF16");
const struct qfs_output_convention qfs_output_nvfp4 =
    CONVENTION("nvfp4", QFS_SEARCHED_NVFP4, {QFS_CODE_E2M1, 4}, "nvfp4-pack-quantized",
               "tensor_group", "U8", "F8_E4M3", "torch.float8_e4m3fn", QFS_ENCODE_NVFP4_GROUP);
const struct qfs_output_convention qfs_output_mxfp4 =
    CONVENTION("mxfp4", QFS_SEARCHED_MXFP4, {QFS_CODE_E2M1, 4}, "mxfp4-pack-quantized", "group",
               "U8", "U8", "torch.uint8", QFS_ENCODE_MXFP4_GROUP);

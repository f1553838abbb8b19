#include "tests/unit/models.h"

#include "codec/base/size.h"
#include "codec/container/gguf.h"

enum {
    GGUF_ALIGNMENT = 32,
    GGUF_IDS = 64,
};

static const struct qfs_dtype *type_of(const struct tensor *tensor)
{
    for (uint32_t id = 0; id < GGUF_IDS; id++) {
        const struct qfs_dtype *type = qfs_dtype_by_gguf_id(id);

        if (type && qfs_dtype_is(type, tensor->type))
            return type;
    }
    return qfs_dtype_by_safetensors_name(tensor->type);
}

static struct qfs_shape shape_of(const struct tensor *tensor)
{
    struct qfs_shape shape = {0};

    while (shape.rank < G_N_ELEMENTS(tensor->dims) && tensor->dims[shape.rank])
        qfs_shape_append(&shape, tensor->dims[shape.rank], NULL);
    return shape;
}

static void append_data(GString *data, const struct tensor *tensor)
{
    const struct qfs_dtype *type = type_of(tensor);
    struct qfs_shape shape = shape_of(tensor);
    size_t size = qfs_shape_values(&shape) / type->block_values * type->block_bytes;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)size);

    for (size_t i = 0; i < size; i++)
        g_string_append_c(data, tensor->data ? ((const char *)tensor->data)[i]
                                             : (char)g_rand_int(random));
}

static void append_number(GString *bytes, uint64_t number, int size)
{
    for (int i = 0; i < size; i++)
        g_string_append_c(bytes, (char)(number >> 8 * i));
}

static void append_string(GString *bytes, const char *text)
{
    append_number(bytes, strlen(text), 8);
    g_string_append(bytes, text);
}

static void pad_to(GString *bytes, size_t size)
{
    while (bytes->len < size)
        g_string_append_c(bytes, 0);
}

GString *safetensors_from_header(const char *header, size_t data_size)
{
    GString *bytes = g_string_new(NULL);

    append_string(bytes, header);
    pad_to(bytes, bytes->len + data_size);
    return bytes;
}

GString *safetensors_bytes(const struct tensor *tensors)
{
    g_autoptr(GString) header = g_string_new("{\"__metadata__\":{\"author\":\"tests\"}");
    g_autoptr(GString) data = g_string_new(NULL);

    for (; tensors->name; tensors++) {
        struct qfs_shape shape = shape_of(tensors);
        size_t start = data->len;

        append_data(data, tensors);
        g_string_append_printf(header, ",\"%s\":{\"dtype\":\"%s\",\"shape\":", tensors->name,
                               tensors->type);
        qfs_shape_print(&shape, header);
        g_string_append_printf(header, ",\"data_offsets\":[%zu,%zu]}", start, data->len);
    }
    g_string_append_c(header, '}');
    return g_string_append_len(safetensors_from_header(header->str, 0), data->str,
                               (gssize)data->len);
}

static void append_fields(GString *bytes)
{
    append_number(bytes, 3, 8);
    append_string(bytes, "general.alignment");
    append_number(bytes, QFS_GGUF_U32, 4);
    append_number(bytes, GGUF_ALIGNMENT, 4);
    append_string(bytes, "general.name");
    append_number(bytes, QFS_GGUF_STRING, 4);
    append_string(bytes, "tests");
    append_string(bytes, "tokenizer.ggml.tokens");
    append_number(bytes, QFS_GGUF_ARRAY, 4);
    append_number(bytes, QFS_GGUF_STRING, 4);
    append_number(bytes, 2, 8);
    append_string(bytes, "yes");
    append_string(bytes, "no");
}

GString *gguf_bytes(const struct tensor *tensors)
{
    GString *bytes = g_string_new("GGUF");
    g_autoptr(GString) data = g_string_new(NULL);
    size_t count = 0;

    while (tensors[count].name)
        count++;
    append_number(bytes, 3, 4);
    append_number(bytes, count, 8);
    append_fields(bytes);
    for (; tensors->name; tensors++) {
        struct qfs_shape shape = shape_of(tensors);

        pad_to(data, qfs_size_round_up(data->len, GGUF_ALIGNMENT));
        append_string(bytes, tensors->name);
        append_number(bytes, shape.rank, 4);
        for (uint32_t i = shape.rank; i-- > 0;)
            append_number(bytes, shape.dims[i], 8);
        append_number(bytes, (uint64_t)type_of(tensors)->gguf_id, 4);
        append_number(bytes, data->len, 8);
        append_data(data, tensors);
    }
    pad_to(bytes, qfs_size_round_up(bytes->len, GGUF_ALIGNMENT));
    return g_string_append_len(bytes, data->str, (gssize)data->len);
}

void write_model(const char *file, const struct tensor *tensors)
{
    g_autoptr(GString) bytes =
        g_str_has_suffix(file, ".gguf") ? gguf_bytes(tensors) : safetensors_bytes(tensors);

    write_bytes(file, bytes->str, bytes->len);
}

struct qfs_opened *open_model(const char *file)
{
    g_autoptr(GError) error = NULL;
    struct qfs_opened *opened = qfs_opened_new(file, (struct qfs_model_options){0}, &error);

    if (!opened)
        fail_msg("%s", error->message);
    return opened;
}

void assert_refused(const char *file, const char *cause)
{
    GError *error = NULL;

    assert_null(qfs_opened_new(file, (struct qfs_model_options){0}, &error));
    assert_int_equal(error->code, QFS_EINVALID);
    assert_true(g_str_has_prefix(error->message, file));
    assert_error(&error, cause);
}

struct qfs_engine *cpu_engine(uint64_t cache_size)
{
    struct qfs_engine_options options = {.cpu = qfs_cpu_select(NULL),
                                         .device = QFS_DEVICE_CPU,
                                         .threads = 1,
                                         .cache_size = cache_size};

    return qfs_engine_new(&options, NULL);
}

GByteArray *read_range(struct qfs_reader *reader, const struct qfs_keyed_view *keyed,
                       uint64_t offset, size_t size, GError **error)
{
    struct qfs_pieces pieces;
    GByteArray *bytes = NULL;

    if (qfs_reader_read(reader, keyed, offset, size, &pieces, error)) {
        bytes = g_byte_array_new();
        for (int i = 0; i < pieces.count; i++)
            g_byte_array_append(bytes, pieces.iov[i].iov_base, (guint)pieces.iov[i].iov_len);
    }
    qfs_reader_release(reader);
    return bytes;
}

GByteArray *read_view(const struct qfs_keyed_view *keyed)
{
    g_autoptr(qfs_engine) engine = cpu_engine(0);
    g_autoptr(qfs_reader) reader = qfs_reader_new(engine, 0);
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), (guint)keyed->view->size);

    assert_true(qfs_reader_fill(reader, keyed->view, 0, bytes->len, bytes->data, NULL));
    return bytes;
}

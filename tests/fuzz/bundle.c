#include "tests/fuzz/bundle.h"

#include "codec/base/json.h"
#include "codec/base/size.h"
#include "codec/container/container.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FILES_MAX = 16,
    DATA_MAX = 1 << 20,
};

static const char file_mark[] = "\n--file--";
static const char data_mark[] = "\n--data--";

struct span {
    const char *start;
    size_t size;
};

/* Gives what comes before the mark, and leaves what comes after it. */
static struct span take_until(struct span *rest, const char *mark)
{
    const char *found = memmem(rest->start, rest->size, mark, strlen(mark));
    struct span taken = {rest->start, found ? (size_t)(found - rest->start) : rest->size};
    size_t passed = found ? taken.size + strlen(mark) : rest->size;

    *rest = (struct span){rest->start + passed, rest->size - passed};
    return taken;
}

/* Gives a tensor as many bytes as its shape needs, from where its own began. */
static void place_tensor(cJSON *entry, struct span data, GString *placed)
{
    const char *type_name = qfs_json_string(qfs_json_get(entry, "dtype"));
    const struct qfs_dtype *type = type_name ? qfs_dtype_by_safetensors_name(type_name) : NULL;
    cJSON *offsets = qfs_json_get(entry, "data_offsets");
    struct qfs_shape shape = {0};
    uint64_t from;

    if (!type || cJSON_GetArraySize(offsets) != 2 || !qfs_json_count(offsets->child, &from) ||
        !qfs_shape_from_json(&shape, qfs_json_get(entry, "shape"), NULL))
        return;

    uint64_t size = qfs_size_multiply(
        qfs_size_divide_up(qfs_shape_values(&shape), type->block_values), type->block_bytes);
    size_t start = placed->len;

    if (size > DATA_MAX - start)
        return;
    memset(g_string_set_size(placed, start + size)->str + start, 0, size);
    if (from < data.size)
        memcpy(placed->str + start, data.start + from, MIN(size, data.size - from));
    cJSON_SetNumberHelper(offsets->child, (double)start);
    cJSON_SetNumberHelper(offsets->child->next, (double)placed->len);
}

static GString *assemble(struct span content)
{
    struct span data = content;
    struct span text = take_until(&data, data_mark);
    g_autoptr(cJSON) header =
        text.size < content.size ? cJSON_ParseWithLength(text.start, text.size) : NULL;

    if (!header)
        return g_string_new_len(content.start, (gssize)content.size);

    GString *file = g_string_new(NULL);

    for (cJSON *entry = header->child; entry; entry = entry->next)
        place_tensor(entry, data, file);

    g_autofree char *printed = cJSON_PrintUnformatted(header);
    uint64_t length = GUINT64_TO_LE(strlen(printed));

    return g_string_prepend_len(g_string_prepend(file, printed), (char *)&length, sizeof length);
}

static void remove_file(void *name)
{
    unlink(name);
    g_free(name);
}

GPtrArray *bundle_unpack(const char *bytes, size_t size)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(remove_file);

    for (struct span rest = {bytes, size}; rest.size > 0 && names->len < FILES_MAX;) {
        struct span content = take_until(&rest, file_mark);
        struct span line = take_until(&content, "\n");
        g_autofree char *name = g_strdelimit(g_strndup(line.start, line.size), "/", '_');
        FILE *stream = fopen(name, "we");

        if (!stream)
            continue;

        g_autoptr(GString) file = assemble(content);

        if (fwrite(file->str, 1, file->len, stream) != file->len || fclose(stream) != 0)
            g_error("cannot write \"%s\"", name);
        g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

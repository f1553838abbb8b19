/*
 * Takes a bundle through all that a mount does with a model: containers, schemes, mappings, the
 * folder's documents, and reads of the view. It must be refused with a reason or served soundly.
 */
#include "codec/base/scope.h"
#include "codec/container/types.h"
#include "codec/model/files/parts.h"
#include "codec/model/folder/folder.h"
#include "codec/model/open.h"
#include "fs/read/reader.h"
#include "tests/fuzz/bundle.h"

#include <string.h>
#include <sys/mman.h>

enum {
    READ_MAX = 1 << 20,
    PIECES = 6,
    /* So little that most models are also cut into shards. */
    MAPPABLE = 2048,
};

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct qfs_reader *reader;
static char *scratch;

static void remove_scratch(void)
{
    rmdir(scratch);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static struct qfs_engine *engine;

    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    scratch = g_dir_make_tmp("qfs-fuzz-XXXXXX", NULL);
    engine = qfs_engine_new(&(struct qfs_engine_options){.cpu = qfs_cpu_select(g_getenv("QFS_CPU")),
                                                         .device = QFS_DEVICE_CPU,
                                                         .threads = 1,
                                                         .cache_size = READ_MAX},
                            NULL);
    g_assert_true(scratch && engine && atexit(remove_scratch) == 0);
    reader = qfs_reader_new(engine, READ_MAX);
    return 0;
}

static void check_refusal(const GError *error)
{
    g_assert_nonnull(error);
    /* Nothing is wrong with the disk, so a read that fails was aimed outside its file. */
    if (error->code == EIO || error->code == EINVAL || error->code == ENOMEM)
        g_error("%s", error->message);
}

static GByteArray *read_range(const struct qfs_keyed_view *keyed, uint64_t offset, size_t size)
{
    GByteArray *bytes = g_byte_array_sized_new((guint)size);
    g_autoptr(GError) error = NULL;
    struct qfs_pieces pieces;

    qfs_reader_read(reader, keyed, offset, size, &pieces, &error);
    g_assert_no_error(error);
    for (int i = 0; i < pieces.count; i++)
        g_byte_array_append(bytes, pieces.iov[i].iov_base, (guint)pieces.iov[i].iov_len);
    qfs_reader_release(reader);
    g_assert_cmpuint(bytes->len, ==, size);
    return bytes;
}

/* Short reads take other ways through the reader than a long one, and must give the same bytes. */
static void check_reads(const struct qfs_keyed_view *keyed)
{
    uint64_t size = MIN(READ_MAX, keyed->view->size - g_bytes_get_size(keyed->view->header) + 1);
    uint64_t start = keyed->view->size - size;
    g_autoptr(GByteArray) whole = read_range(keyed, start, size);

    for (uint64_t i = 0; i < PIECES; i++) {
        uint64_t at = size * i / PIECES;
        size_t length = MIN(size - at, 1 + 97 * i * i);
        g_autoptr(GByteArray) piece = read_range(keyed, start + at, length);

        g_assert_cmpmem(piece->data, length, whole->data + at, length);
    }
}

static void check_is_safetensors(const struct qfs_view *view)
{
    qfs_autoclose int fd = memfd_create("view", MFD_CLOEXEC);
    struct qfs_source source = {"view", "view", {.st_size = (off_t)view->size}, fd};
    g_autoptr(qfs_container) container = qfs_container_new(&qfs_safetensors);
    g_autoptr(GError) error = NULL;
    size_t size;
    const void *header = g_bytes_get_data(view->header, &size);

    g_assert_true(write(fd, header, size) == (ssize_t)size &&
                  ftruncate(fd, source.stat.st_size) == 0);
    qfs_container_read(container, &source, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(container->tensors->len, ==, view->tensors->len);
}

static void check_view(const struct qfs_model *model)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_keyed_view) keyed =
        qfs_keyed_view_new(model->tensors, model->metadata, model->float_type, &error);

    if (!keyed) {
        check_refusal(error);
        return;
    }
    check_is_safetensors(keyed->view);
    check_reads(keyed);
}

static void check_documents(struct qfs_model *model, struct qfs_sources *sources)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) shards = qfs_folder_shards(model, MAPPABLE);
    g_autoptr(GArray) documents = qfs_folder_documents(model, sources, shards, &error);

    if (!documents)
        check_refusal(error);
    for (guint i = 0; documents && i < documents->len; i++) {
        const struct qfs_document *document = &g_array_index(documents, struct qfs_document, i);
        size_t size;
        const char *text = document->text ? g_bytes_get_data(document->text, &size) : NULL;

        if (!text || !g_str_has_suffix(document->name, ".json"))
            continue;

        g_autoptr(cJSON) json = cJSON_ParseWithLength(text, size);

        /*
         * cJSON refuses Python's words for numbers, and qfs an escaped NUL; a text may have both.
         */
        if (!json)
            json = qfs_json_parse_python(text, size, NULL);
        if (!json && !g_strstr_len(text, (gssize)size, "\\u"))
            g_error("%s is malformed", document->name);
        g_assert_true(g_utf8_validate_len(text, size, NULL));
    }
}

static void check_model(const char *file)
{
    g_autofree char *leader = qfs_parts_leader(".", file);
    g_autoptr(qfs_sources) sources = qfs_sources_new(NULL, ".");
    g_autoptr(GError) error = NULL;
    g_autoptr(qfs_model) model =
        qfs_model_open(sources, leader, (struct qfs_model_options){0}, &error);

    if (!model) {
        check_refusal(error);
        return;
    }
    g_assert_no_error(error);
    check_view(model);
    check_documents(model, sources);
}

static void check_bundle(const uint8_t *bytes, size_t size)
{
    g_autoptr(GPtrArray) files = bundle_unpack((const char *)bytes, size);

    if (files->len > 0)
        check_model(files->pdata[0]);
}

/* libFuzzer's own paths may be relative, so the working directory is put back. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *home = g_get_current_dir();

    g_assert_true(chdir(scratch) == 0);
    check_bundle(bytes, size);
    g_assert_true(chdir(home) == 0);
    return 0;
}

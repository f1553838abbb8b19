/*
 * A filesystem on libfuse's defaults whose one file is a safetensors header and then constant
 * bytes: what delivery costs when there is nothing to decode.
 *
 * Usage: bench_constant MODEL MOUNTPOINT, to stand in for the plain safetensors file MODEL.
 */
#include <fuse_lowlevel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_INODE = FUSE_ROOT_ID + 1,
    READ_MAX = 1 << 20,
};

static struct stat model;
static char *start; /* the header, and then READ_MAX constant bytes */
static size_t header_size;

static struct stat attributes(fuse_ino_t inode)
{
    return (struct stat){.st_ino = inode,
                         .st_mode = inode == FILE_INODE ? S_IFREG | 0444 : S_IFDIR | 0555,
                         .st_nlink = 1,
                         .st_size = model.st_size};
}

static void handle_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct fuse_entry_param entry = {
        .ino = FILE_INODE, .attr = attributes(FILE_INODE), .attr_timeout = 60, .entry_timeout = 60};

    fuse_reply_entry(request, &entry);
}

static void handle_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct stat stat = attributes(inode);

    fuse_reply_attr(request, &stat, 60);
}

static void handle_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                        struct fuse_file_info *file)
{
    size_t left = offset < model.st_size ? (size_t)(model.st_size - offset) : 0;

    fuse_reply_buf(request, start + ((size_t)offset < header_size ? (size_t)offset : header_size),
                   size < left ? size : left);
}

static int read_header(const char *path)
{
    FILE *file = fopen(path, "rbe");
    uint64_t length;
    int read = 0;

    if (!file)
        return 0;
    if (fstat(fileno(file), &model) == 0 && fread(&length, sizeof length, 1, file) == 1) {
        header_size = sizeof length + length;
        start = malloc(header_size + READ_MAX);
    }
    if (start) {
        memset(start, 0x3C, header_size + READ_MAX);
        rewind(file);
        read = fread(start, header_size, 1, file) == 1;
    }
    return fclose(file) == 0 && read;
}

int main(int argc, char **argv)
{
    const struct fuse_lowlevel_ops handlers = {
        .lookup = handle_lookup, .getattr = handle_getattr, .read = handle_read};
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);

    if (argc != 3 || !read_header(argv[1])) {
        fprintf(stderr, "usage: %s MODEL MOUNTPOINT\n", argv[0]);
        return 2;
    }

    struct fuse_session *session = fuse_session_new(&arguments, &handlers, sizeof handlers, NULL);

    if (!session || fuse_session_mount(session, argv[2]) != 0 || fuse_daemonize(0) != 0)
        return 1;
    return fuse_session_loop_mt(session, &(struct fuse_loop_config){.max_idle_threads = 10}) != 0;
}

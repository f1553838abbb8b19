#include "codec/base/remote/remote.h"

#include "codec/base/remote/plan.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <fcntl.h>
#include <string.h>

enum {
    CHUNK = QFS_CHUNK_SIZE,
    /* With so many threads for all files, a file gets only one, and only when it is read. */
    THREADS_MAX = 32,
    /* After so many batches in a row have failed, a file is left to its readers. */
    FAILURES_MAX = 2 * QFS_STREAMS_MAX,
    /* A stream reads up to so many chunks, and then asks once whether the file has changed. */
    BATCH_MAX = 4,
    /* The memory must have room for so many batches. */
    BATCHES_MIN = 8,
    /* How long a chunk is safe from being replaced, before it is read and after. */
    UNREAD_US = 10 * G_USEC_PER_SEC,
    READ_US = 50 * 1000,
    /* A reader that waits looks again so often, since memory also comes free with time. */
    RETRY_US = 250 * 1000,
    /* A file that is not read for so long gives back its memory, threads and descriptors. */
    IDLE_US = 5 * G_USEC_PER_SEC,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned all_threads;

static size_t batch_size(void)
{
    return MIN(qfs_remote_room() / BATCHES_MIN, BATCH_MAX);
}

static void note_loss(struct qfs_chunk *chunk)
{
    qfs_chunk_set_state(chunk, chunk->unread && chunk->memory.needed_to > g_get_monotonic_time()
                                   ? QFS_CHUNK_WANTED
                                   : QFS_CHUNK_ABSENT);
}

static void *work(void *pointer);

static bool start_thread(struct qfs_remote *remote, struct qfs_remote_stream *stream)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, work, stream) != 0)
        return false;
    pthread_detach(thread);
    stream->remote = remote;
    stream->fd = -1;
    stream->next = SIZE_MAX;
    remote->threads++;
    all_threads++;
    return true;
}

/* Has an idle stream read a batch from this chunk on. Fails if there is no memory or no thread. */
static bool assign(struct qfs_remote *remote, struct qfs_remote_stream *stream, size_t first)
{
    bool is_urgent = remote->chunks[first].waiters > 0 &&
                     !(stream->next == first && qfs_remote_is_freeing_memory(remote));

    if (!stream->remote && !start_thread(remote, stream))
        return false;
    while (stream->count < batch_size() && qfs_remote_is_wanted(remote, first + stream->count)) {
        struct qfs_chunk *chunk = &remote->chunks[first + stream->count];
        struct qfs_chunk_memory *loser;

        if (!qfs_remote_memory_get(&chunk->memory, is_urgent, &loser))
            break;
        if (loser)
            note_loss((struct qfs_chunk *)loser);
        qfs_chunk_set_state(chunk, QFS_CHUNK_LOADING);
        chunk->memory.users++;
        stream->count++;
    }
    if (stream->count == 0)
        return false;
    stream->next = first + stream->count;
    pthread_cond_signal(&stream->has_work);
    return true;
}

/* One that is at this chunk, or else a new one, or else the one that has been idle the longest. */
static struct qfs_remote_stream *idle_stream(struct qfs_remote *remote, size_t index)
{
    struct qfs_remote_stream *best = NULL;
    bool may_start = remote->threads == 0 || all_threads < THREADS_MAX;

    for (struct qfs_remote_stream *each = remote->streams; each < remote->streams + QFS_STREAMS_MAX;
         each++) {
        if (each->count == 0 && each->remote && each->next == index)
            return each;
        if (each->count == 0 && (each->remote || may_start) &&
            (!best || each->worked_at < best->worked_at))
            best = each;
    }
    return best;
}

/* Sends a stream to the most pressing chunk that needs one. */
static bool send_stream(struct qfs_remote *remote)
{
    size_t first;
    struct qfs_remote_stream *stream =
        qfs_remote_choose_start(remote, &first) ? idle_stream(remote, first) : NULL;

    return stream && assign(remote, stream, first);
}

static void dispatch(struct qfs_remote *remote)
{
    for (struct qfs_remote_stream *each = remote->streams; each < remote->streams + QFS_STREAMS_MAX;
         each++) {
        if (each->remote && remote->habit == QFS_STORE_READS_AHEAD)
            qfs_remote_fill_gaps(remote, each);
        if (each->remote && each->count == 0 && qfs_remote_is_wanted(remote, each->next))
            assign(remote, each, each->next);
    }
    while (send_stream(remote))
        continue;
}

static bool is_fetching(const struct qfs_remote *remote)
{
    for (int i = 0; i < QFS_STREAMS_MAX; i++) {
        if (remote->streams[i].count > 0)
            return true;
    }
    return false;
}

static void forget_requests(struct qfs_remote *remote)
{
    while (remote->wanted.head) {
        struct qfs_chunk *chunk = remote->wanted.head->data;

        qfs_chunk_set_state(chunk, QFS_CHUNK_ABSENT);
        chunk->remote = NULL;
    }
}

/* What has not been read stays wanted, for a reader that has only paused. */
static void release_memory(struct qfs_remote *remote)
{
    for (struct qfs_chunk *chunk = remote->chunks; chunk < remote->chunks + remote->count;
         chunk++) {
        if (chunk->state == QFS_CHUNK_READY && chunk->memory.users == 0) {
            qfs_remote_memory_put(&chunk->memory);
            qfs_chunk_set_state(chunk, chunk->unread ? QFS_CHUNK_WANTED : QFS_CHUNK_ABSENT);
        }
    }
}

static void remote_free(struct qfs_remote *remote)
{
    release_memory(remote);
    g_free(remote);
}

static size_t chunk_size(const struct qfs_remote *remote, size_t index)
{
    return MIN(CHUNK, (uint64_t)remote->stat.st_size - (uint64_t)index * CHUNK);
}

/* Runs without the lock. It takes over `original`, which is -1 if the stream is open. */
static bool read_batch(struct qfs_remote_stream *stream, int original, enum qfs_store_habit *habit)
{
    const struct qfs_remote *remote = stream->remote;

    if (original >= 0)
        stream->fd = qfs_remote_stream_open(original, remote->kind);
    qfs_fd_clear(&original);
    for (size_t i = stream->next - stream->count; i < stream->next; i++) {
        if (!qfs_remote_stream_read(stream->fd, remote->chunks[i].memory.bytes,
                                    chunk_size(remote, i), (uint64_t)i * CHUNK, habit))
            return false;
    }
    return remote->is_unchanged(stream->fd, &remote->stat);
}

static void hand_out_batch(struct qfs_remote_stream *stream, bool ok)
{
    struct qfs_remote *remote = stream->remote;

    stream->worked_at = g_get_monotonic_time();
    for (; stream->count > 0; stream->count--) {
        struct qfs_chunk *chunk = &remote->chunks[stream->next - stream->count];

        qfs_chunk_set_state(chunk, ok ? QFS_CHUNK_READY : QFS_CHUNK_ABSENT);
        chunk->unread = (uint32_t)chunk_size(remote, stream->next - stream->count);
        chunk->memory.users--;
        chunk->memory.used_at = stream->worked_at;
        chunk->memory.needed_to = stream->worked_at + UNREAD_US;
        if (!ok) {
            qfs_remote_memory_put(&chunk->memory);
            chunk->remote = NULL;
        }
    }
    remote->failures = ok ? 0 : remote->failures + 1;
    if (!ok)
        forget_requests(remote);
    pthread_cond_broadcast(&remote->loaded);
}

static void load(struct qfs_remote_stream *stream)
{
    struct qfs_remote *remote = stream->remote;
    int original = stream->fd < 0 ? fcntl(remote->fd, F_DUPFD_CLOEXEC, 0) : -1;
    /* A busy machine can make any store seem to wait, so each new stream has another look. */
    bool looks =
        original >= 0 && remote->kind == QFS_STORE_FUSE && remote->habit != QFS_STORE_READS_AHEAD;
    enum qfs_store_habit habit = looks ? QFS_STORE_UNKNOWN : remote->habit;

    pthread_mutex_unlock(&lock);

    bool ok = read_batch(stream, original, &habit);

    pthread_mutex_lock(&lock);
    remote->habit = MAX(remote->habit, habit);
    hand_out_batch(stream, ok);

    /* Or the store would go on to fetch what is here already. */
    if (remote->habit == QFS_STORE_READS_AHEAD && stream->next < remote->count &&
        remote->chunks[stream->next].state >= QFS_CHUNK_LOADING) {
        int fd = g_steal_fd(&stream->fd);

        stream->next = SIZE_MAX;
        pthread_mutex_unlock(&lock);
        close(fd);
        pthread_mutex_lock(&lock);
    }
}

static bool is_in_use(const struct qfs_remote *remote)
{
    return remote->fd >= 0 && g_get_monotonic_time() - remote->used_at < IDLE_US;
}

static void *work(void *pointer)
{
    struct qfs_remote_stream *stream = pointer;

    pthread_mutex_lock(&lock);

    struct qfs_remote *remote = stream->remote;

    while (stream->count > 0 || is_in_use(remote)) {
        if (stream->count > 0)
            load(stream);
        else
            qfs_wait_at_most(&stream->has_work, &lock, remote->wanted.head ? READ_US : IDLE_US / 4);
        if (is_in_use(remote))
            dispatch(remote);
    }

    int fd = stream->fd;

    stream->remote = NULL;
    stream->worked_at = 0;
    all_threads--;
    if (--remote->threads == 0 && remote->fd < 0)
        remote_free(remote);
    else
        release_memory(remote);
    pthread_mutex_unlock(&lock);
    qfs_fd_clear(&fd);
    return NULL;
}

struct qfs_remote *qfs_remote_new(int fd, const struct stat *stat, enum qfs_store_kind kind,
                                  qfs_unchanged_fn *is_unchanged)
{
    size_t count = qfs_size_divide_up((uint64_t)stat->st_size, CHUNK);
    struct qfs_remote *remote =
        batch_size() > 0 ? g_try_malloc0(sizeof *remote + count * sizeof *remote->chunks) : NULL;

    if (!remote)
        return NULL;
    *remote = (struct qfs_remote){fd, *stat, kind, is_unchanged, .count = count};
    remote->habit = kind == QFS_STORE_FUSE ? QFS_STORE_UNKNOWN : QFS_STORE_WAITS;
    pthread_cond_init(&remote->loaded, NULL);
    for (int i = 0; i < QFS_STREAMS_MAX; i++)
        pthread_cond_init(&remote->streams[i].has_work, NULL);
    return remote;
}

void qfs_remote_close(struct qfs_remote *remote)
{
    QFS_LOCK_SCOPE(&lock);

    remote->fd = -1;
    for (int i = 0; i < QFS_STREAMS_MAX; i++)
        pthread_cond_signal(&remote->streams[i].has_work);
    if (remote->threads == 0)
        remote_free(remote);
}

void qfs_remote_request(struct qfs_remote *remote, uint64_t offset, uint64_t size)
{
    QFS_LOCK_SCOPE(&lock);
    size_t end = MIN(qfs_size_divide_up(offset + size, CHUNK), remote->count);

    /* A small file is not worth a thread. */
    if (size == 0 || remote->count == 1 || remote->failures >= FAILURES_MAX)
        return;
    remote->used_at = g_get_monotonic_time();
    for (size_t i = offset / CHUNK; i < end; i++) {
        struct qfs_chunk *chunk = &remote->chunks[i];

        chunk->memory.needed_to = remote->used_at + UNREAD_US;
        if (chunk->state == QFS_CHUNK_ABSENT)
            qfs_remote_want(remote, chunk, ++remote->turns);
    }
    /* Streams set out at the next read, or after a moment: they should see all the long runs. */
    if (remote->wanted.head && remote->threads == 0 && all_threads < THREADS_MAX)
        start_thread(remote, remote->streams);
}

/* Waits for a chunk, and keeps its memory from being taken. Fails if it is not going to come. */
static bool hold(struct qfs_remote *remote, struct qfs_chunk *chunk)
{
    QFS_LOCK_SCOPE(&lock);

    chunk->waiters++;
    while (chunk->remote && chunk->state != QFS_CHUNK_READY) {
        remote->used_at = g_get_monotonic_time();
        if (chunk->state != QFS_CHUNK_LOADING) {
            qfs_chunk_set_state(chunk, QFS_CHUNK_WANTED);
            dispatch(remote);
        }
        if (!is_fetching(remote) && !qfs_remote_is_freeing_memory(remote))
            break;
        qfs_wait_at_most(&remote->loaded, &lock, RETRY_US);
    }
    chunk->waiters--;
    chunk->memory.users += chunk->state == QFS_CHUNK_READY;
    return chunk->state == QFS_CHUNK_READY;
}

static void let_go(struct qfs_remote *remote, struct qfs_chunk *chunk, size_t copied)
{
    QFS_LOCK_SCOPE(&lock);
    bool was_needed = chunk->unread > 0;

    remote->used_at = g_get_monotonic_time();
    remote->turn_read = MAX(remote->turn_read, chunk->turn);
    chunk->unread -= (uint32_t)MIN(chunk->unread, copied);
    chunk->memory.users--;
    chunk->memory.used_at = remote->used_at;
    chunk->memory.needed_to = remote->used_at + (chunk->unread ? UNREAD_US : READ_US);
    if (was_needed && chunk->unread == 0) {
        remote->freed_at = remote->used_at;
        dispatch(remote);
    }
}

size_t qfs_remote_read(struct qfs_remote *remote, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size && offset + size <= (uint64_t)remote->stat.st_size) {
        struct qfs_chunk *chunk = &remote->chunks[(offset + done) / CHUNK];
        size_t within = (offset + done) % CHUNK;
        size_t piece = MIN(size - done, CHUNK - within);

        if (!hold(remote, chunk))
            break;
        memcpy((char *)buffer + done, chunk->memory.bytes + within, piece);
        let_go(remote, chunk, piece);
        done += piece;
    }
    return done;
}

#include "codec/base/remote.h"

#include "codec/base/remote_memory.h"
#include "codec/base/scope.h"
#include "codec/base/size.h"

#include <fcntl.h>
#include <string.h>

enum {
    CHUNK = QFS_CHUNK_SIZE,
    STREAMS_MAX = 8,
    /* With so many threads for all files, a file gets only one, and only when it is read. */
    THREADS_MAX = 32,
    /* After so many batches in a row have failed, a file is left to its readers. */
    FAILURES_MAX = 2 * STREAMS_MAX,
    /* A stream reads up to so many chunks, and then asks once whether the file has changed. */
    BATCH_MAX = 4,
    /* The memory must have room for so many batches. */
    BATCHES_MIN = 8,
    /* On a store that does not read ahead by itself, streams work so many chunks apart. */
    SPACING = 8,
    /* A stream begins up to so many chunks early, if that saves another seek. */
    REWIND_MAX = 8,
    /* A seek makes a store that reads ahead throw away about so many chunks. */
    GAP_MAX = 12,
    /* How long a chunk is safe from being replaced, before it is read and after. */
    UNREAD_US = 10 * G_USEC_PER_SEC,
    READ_US = 50 * 1000,
    /* Memory that readers have been freeing within this time is worth waiting for. */
    PROGRESS_US = G_USEC_PER_SEC,
    /* A file that is not read for so long gives back its memory, threads and descriptors. */
    IDLE_US = 5 * G_USEC_PER_SEC,
};

enum state {
    ABSENT,
    WANTED,
    LOADING,
    READY,
};

struct chunk {
    struct qfs_chunk_memory memory; /* comes first, so that it leads back to its chunk */
    struct qfs_remote *remote;      /* NULL unless it has been requested */
    GList link;                     /* in `wanted` */
    enum state state;
    unsigned waiters;
    uint32_t unread; /* how many of its bytes have yet to be copied */
    uint64_t turn;   /* its place among the requests */
};

struct stream {
    struct qfs_remote *remote; /* NULL if it has no thread */
    pthread_cond_t has_work;
    int fd;
    size_t next;  /* the chunk after its last batch */
    size_t count; /* of the batch that it is reading, or 0 */
    gint64 worked_at;
};

struct qfs_remote {
    int fd; /* -1 once closed */
    struct stat stat;
    enum qfs_store_kind kind;
    qfs_unchanged_fn *is_unchanged;
    pthread_cond_t loaded;
    GQueue wanted; /* of struct chunk, the most pressing first */
    struct stream streams[STREAMS_MAX];
    unsigned threads, failures;
    enum qfs_store_habit habit;
    size_t held;               /* chunks that have memory */
    uint64_t turns, turn_read; /* the last turn that was given out, and the latest that was read */
    gint64 used_at, freed_at;  /* a reader last came, and last finished with a chunk */
    size_t count;
    struct chunk chunks[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned all_threads;

static size_t room(void)
{
    return qfs_remote_memory_capacity() / CHUNK;
}

static size_t batch_size(void)
{
    return MIN(room() / BATCHES_MIN, BATCH_MAX);
}

static void set_state(struct chunk *chunk, enum state state)
{
    if (chunk->state == WANTED)
        g_queue_unlink(&chunk->remote->wanted, &chunk->link);
    chunk->remote->held += (size_t)(state >= LOADING) - (size_t)(chunk->state >= LOADING);
    chunk->state = state;
    chunk->link.data = chunk;
    if (state == WANTED)
        (chunk->waiters ? g_queue_push_head_link : g_queue_push_tail_link)(&chunk->remote->wanted,
                                                                           &chunk->link);
}

static void want(struct qfs_remote *remote, struct chunk *chunk, uint64_t turn)
{
    chunk->remote = remote;
    chunk->turn = turn;
    set_state(chunk, WANTED);
}

static void note_loss(struct chunk *chunk)
{
    set_state(chunk,
              chunk->unread && chunk->memory.needed_to > g_get_monotonic_time() ? WANTED : ABSENT);
}

static bool is_wanted(const struct qfs_remote *remote, size_t index)
{
    return index < remote->count && remote->chunks[index].state == WANTED;
}

/* Then a reader that is ahead of the others waits for them, and takes nothing that they need. */
static bool is_freeing_memory(const struct qfs_remote *remote)
{
    return remote->held > room() / 4 && g_get_monotonic_time() - remote->freed_at < PROGRESS_US;
}

/* Whether no stream will come to a wanted chunk soon by reading on. */
static bool needs_stream(const struct qfs_remote *remote, size_t index)
{
    size_t reach = remote->habit == QFS_STORE_WAITS ? SPACING : room();
    bool will_resume = is_freeing_memory(remote);

    for (const struct stream *each = remote->streams; each < remote->streams + STREAMS_MAX;
         each++) {
        size_t at = each->next;

        if (!each->remote || (each->count == 0 && !will_resume) || at > index ||
            index - at >= reach)
            continue;
        while (at < index && is_wanted(remote, at))
            at++;
        if (at == index)
            return false;
    }
    return true;
}

static void *work(void *pointer);

static bool start_thread(struct qfs_remote *remote, struct stream *stream)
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
static bool assign(struct qfs_remote *remote, struct stream *stream, size_t first)
{
    bool is_urgent =
        remote->chunks[first].waiters > 0 && !(stream->next == first && is_freeing_memory(remote));

    if (!stream->remote && !start_thread(remote, stream))
        return false;
    while (stream->count < batch_size() && is_wanted(remote, first + stream->count)) {
        struct chunk *chunk = &remote->chunks[first + stream->count];
        struct qfs_chunk_memory *loser;

        if (!qfs_remote_memory_get(&chunk->memory, is_urgent, &loser))
            break;
        if (loser)
            note_loss((struct chunk *)loser);
        set_state(chunk, LOADING);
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
static struct stream *idle_stream(struct qfs_remote *remote, size_t index)
{
    struct stream *best = NULL;
    bool may_start = remote->threads == 0 || all_threads < THREADS_MAX;

    for (struct stream *each = remote->streams; each < remote->streams + STREAMS_MAX; each++) {
        if (each->count == 0 && each->remote && each->next == index)
            return each;
        if (each->count == 0 && (each->remote || may_start) &&
            (!best || each->worked_at < best->worked_at))
            best = each;
    }
    return best;
}

/* The last requests have gaps that later ones will fill, so they are not worth a seek yet. */
static bool is_due(const struct qfs_remote *remote, const struct chunk *chunk)
{
    return (chunk->waiters || chunk->turn <= remote->turn_read + room() / 4) &&
           needs_stream(remote, (size_t)(chunk - remote->chunks));
}

/* Sends a stream to the most pressing chunk that needs one. */
static bool send_stream(struct qfs_remote *remote)
{
    GList *link = remote->wanted.head;

    while (link && !is_due(remote, link->data))
        link = link->next;
    if (!link)
        return false;

    size_t index = (size_t)((struct chunk *)link->data - remote->chunks);
    size_t first = index;

    while (!remote->chunks[index].waiters && index - first < REWIND_MAX &&
           is_wanted(remote, first - 1) && needs_stream(remote, first - 1))
        first--;

    struct stream *stream = idle_stream(remote, first);

    return stream && assign(remote, stream, first);
}

/* Makes the short gaps between the requests before a stream wanted too, so that it reads on. */
static void fill_gaps(struct qfs_remote *remote, const struct stream *stream)
{
    struct chunk *chunks = remote->chunks;
    size_t gap = stream->next;

    for (size_t at = gap;
         at < remote->count && chunks[at].state < LOADING && at - gap <= MIN(GAP_MAX, room() / 8);
         at++) {
        for (; chunks[at].state == WANTED && gap <= at; gap++) {
            if (gap < at)
                want(remote, &chunks[gap], chunks[at].turn);
        }
    }
}

static void dispatch(struct qfs_remote *remote)
{
    for (struct stream *each = remote->streams; each < remote->streams + STREAMS_MAX; each++) {
        if (each->remote && remote->habit == QFS_STORE_READS_AHEAD)
            fill_gaps(remote, each);
        if (each->remote && each->count == 0 && is_wanted(remote, each->next))
            assign(remote, each, each->next);
    }
    while (send_stream(remote))
        continue;
}

static bool is_fetching(const struct qfs_remote *remote)
{
    for (int i = 0; i < STREAMS_MAX; i++) {
        if (remote->streams[i].count > 0)
            return true;
    }
    return false;
}

static void forget_requests(struct qfs_remote *remote)
{
    while (remote->wanted.head) {
        struct chunk *chunk = remote->wanted.head->data;

        set_state(chunk, ABSENT);
        chunk->remote = NULL;
    }
}

/* What has not been read stays wanted, for a reader that has only paused. */
static void release_memory(struct qfs_remote *remote)
{
    for (struct chunk *chunk = remote->chunks; chunk < remote->chunks + remote->count; chunk++) {
        if (chunk->state == READY && chunk->memory.users == 0) {
            qfs_remote_memory_put(&chunk->memory);
            set_state(chunk, chunk->unread ? WANTED : ABSENT);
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
static bool read_batch(struct stream *stream, int original, enum qfs_store_habit *habit)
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

static void hand_out_batch(struct stream *stream, bool ok)
{
    struct qfs_remote *remote = stream->remote;

    stream->worked_at = g_get_monotonic_time();
    for (; stream->count > 0; stream->count--) {
        struct chunk *chunk = &remote->chunks[stream->next - stream->count];

        set_state(chunk, ok ? READY : ABSENT);
        chunk->unread = (uint32_t)chunk_size(remote, stream->next - stream->count);
        chunk->memory.users--;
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

static void load(struct stream *stream)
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
        remote->chunks[stream->next].state >= LOADING) {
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
    struct stream *stream = pointer;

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

    qfs_autoclose int fd = stream->fd;

    stream->remote = NULL;
    stream->worked_at = 0;
    all_threads--;
    if (--remote->threads == 0 && remote->fd < 0)
        remote_free(remote);
    else
        release_memory(remote);
    pthread_mutex_unlock(&lock);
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
    for (int i = 0; i < STREAMS_MAX; i++)
        pthread_cond_init(&remote->streams[i].has_work, NULL);
    return remote;
}

void qfs_remote_close(struct qfs_remote *remote)
{
    QFS_LOCK_SCOPE(&lock);

    remote->fd = -1;
    for (int i = 0; i < STREAMS_MAX; i++)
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
        struct chunk *chunk = &remote->chunks[i];

        chunk->memory.needed_to = remote->used_at + UNREAD_US;
        if (chunk->state == ABSENT)
            want(remote, chunk, ++remote->turns);
    }
    /* Streams set out at the next read, or after a moment: they should see all the long runs. */
    if (remote->wanted.head && remote->threads == 0 && all_threads < THREADS_MAX)
        start_thread(remote, remote->streams);
}

/* Waits for a chunk, and keeps its memory from being taken. Fails if it is not going to come. */
static bool hold(struct qfs_remote *remote, struct chunk *chunk)
{
    QFS_LOCK_SCOPE(&lock);

    chunk->waiters++;
    while (chunk->remote && chunk->state != READY) {
        remote->used_at = g_get_monotonic_time();
        if (chunk->state != LOADING) {
            set_state(chunk, WANTED);
            dispatch(remote);
        }
        if (!is_fetching(remote) && !is_freeing_memory(remote))
            break;
        qfs_wait_at_most(&remote->loaded, &lock, PROGRESS_US / 4);
    }
    chunk->waiters--;
    chunk->memory.users += chunk->state == READY;
    return chunk->state == READY;
}

static void let_go(struct qfs_remote *remote, struct chunk *chunk, size_t copied)
{
    QFS_LOCK_SCOPE(&lock);
    bool was_needed = chunk->unread > 0;

    remote->used_at = g_get_monotonic_time();
    remote->turn_read = MAX(remote->turn_read, chunk->turn);
    chunk->unread -= (uint32_t)MIN(chunk->unread, copied);
    chunk->memory.users--;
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
        struct chunk *chunk = &remote->chunks[(offset + done) / CHUNK];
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

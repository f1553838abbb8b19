/* Descriptors and locks that end with their scope, as GLib's g_autofree does for memory. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

static inline void qfs_fd_clear(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

#define qfs_autoclose __attribute__((cleanup(qfs_fd_clear)))

static inline pthread_mutex_t *qfs_scope_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void qfs_scope_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex to the end of the block. These are pthread's, which ThreadSanitizer can see. */
#define QFS_LOCK_SCOPE(mutex)                                                         \
    __attribute__((cleanup(qfs_scope_unlock), unused)) __typeof__(mutex) scope_lock = \
        qfs_scope_lock(mutex)

/* How long a thread that is told to stop is waited for. After that, the store is keeping it. */
#define QFS_STOP_PATIENCE_US (3 * G_USEC_PER_SEC / 2)

/* For pthread_timedjoin_np() and pthread_cond_timedwait(). */
static inline struct timespec qfs_deadline_in(gint64 microseconds)
{
    gint64 until = g_get_real_time() + microseconds;

    return (struct timespec){until / G_USEC_PER_SEC, until % G_USEC_PER_SEC * 1000};
}

/* Waits for a thread that has been told to stop. If it is stuck, lets it go and returns false. */
static inline bool qfs_join_unless_stuck(pthread_t thread)
{
    struct timespec deadline = qfs_deadline_in(QFS_STOP_PATIENCE_US);
    bool has_ended = pthread_timedjoin_np(thread, NULL, &deadline) == 0;

    if (!has_ended)
        pthread_detach(thread);
    return has_ended;
}

/* As pthread_cond_wait(). Returns false if the time ran out. */
static inline bool qfs_wait_at_most(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    gint64 microseconds)
{
    gint64 until = g_get_monotonic_time() + microseconds;
    struct timespec time = {until / G_USEC_PER_SEC, until % G_USEC_PER_SEC * 1000};

    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time) == 0;
}

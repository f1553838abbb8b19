/*
 * When the GPU is in use. One thread, the *keeper*, does all that is slow: it opens the card on
 * demand and closes it once it is idle or has failed. Callers only look at the phase.
 *
 *   ASLEEP --demand--> STARTING --> RUNNING --idle--> ASLEEP
 *
 * A fault while starting or running leads to RESTING, which is ASLEEP after a pause, if the card
 * was only busy. Any other leads to OFF for good, since CUDA's errors can outlast its context.
 */
#include "gpu/gpu.h"

#include "gpu/choose.h"
#include "gpu/pipeline.h"
#include "gpu/setup.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum phase {
    ASLEEP,
    STARTING,
    RUNNING,
    RESTING,
    OFF,
};

struct qfs_gpu {
    struct qfs_gpu_options options;
    struct qfs_gpu_setup setup;
    struct qfs_pipeline pipeline; /* set up by the keeper while there are no users */

    pthread_mutex_t lock; /* guards the rest, and is never held across a call to CUDA */
    pthread_cond_t changed;
    enum phase phase;
    int64_t deadline_ms; /* when RUNNING becomes idle, or RESTING ends */
    unsigned users;      /* callers inside the pipeline */
    unsigned requirers;  /* callers inside qfs_gpu_require(), who report faults themselves */
    bool required;
    bool quitting;
    bool has_keeper;
    pthread_t keeper;
    uint64_t decoded_bytes;
    char state[QFS_GPU_TEXT_MAX];
    char logged[QFS_GPU_TEXT_MAX];
};

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* From here to wake(), every function but keep() is called with the lock held. */

static void enter(struct qfs_gpu *gpu, enum phase phase, const char *state)
{
    gpu->phase = phase;
    gpu->deadline_ms = now_ms() + (phase == RESTING ? gpu->setup.retry_ms : gpu->setup.idle_ms);
    (void)snprintf(gpu->state, sizeof gpu->state, "%s", state);
    pthread_cond_broadcast(&gpu->changed);
}

static void stand_down(struct qfs_gpu *gpu, const struct qfs_fault *fault)
{
    char sentence[QFS_GPU_TEXT_MAX + 32];

    enter(gpu, fault->kind == QFS_FAULT_BUSY ? RESTING : OFF, fault->text);
    if (!gpu->options.log || gpu->requirers > 0 || fault->kind == QFS_FAULT_ABSENT ||
        strcmp(gpu->logged, fault->text) == 0)
        return;
    memcpy(gpu->logged, fault->text, sizeof gpu->logged);
    (void)snprintf(sentence, sizeof sentence, "decoding on the CPU: %s", fault->text);
    gpu->options.log(sentence);
}

/* Returns whether the card is now open. */
static bool start(struct qfs_gpu *gpu)
{
    const struct qfs_backend *backend = gpu->setup.backend;
    bool required = gpu->required;
    struct qfs_fault fault = {0};
    struct qfs_choice choice;

    pthread_mutex_unlock(&gpu->lock);
    bool open = qfs_choose_card(backend, gpu->options.index, required, &choice, &fault);
    bool ready =
        open && qfs_pipeline_init(&gpu->pipeline, backend, choice.index, gpu->options.cpu, &fault);
    pthread_mutex_lock(&gpu->lock);

    /* A busy card that has been required in the meantime stays STARTING, for another try. */
    if (ready)
        enter(gpu, RUNNING, choice.card.name);
    else if (fault.kind != QFS_FAULT_BUSY || required == gpu->required)
        stand_down(gpu, &fault);
    return open;
}

/* Returns when nobody is using the card or should again. */
static void wait_until_done(struct qfs_gpu *gpu)
{
    while (gpu->phase == RUNNING && !gpu->quitting) {
        int64_t now = now_ms();
        int64_t until = gpu->users > 0 ? now + gpu->setup.idle_ms : gpu->deadline_ms;
        struct timespec deadline = {.tv_sec = until / 1000, .tv_nsec = until % 1000 * 1000000};

        if (until <= now)
            enter(gpu, ASLEEP, "released while idle");
        else
            pthread_cond_timedwait(&gpu->changed, &gpu->lock, &deadline);
    }
    while (gpu->users > 0)
        pthread_cond_wait(&gpu->changed, &gpu->lock);
}

static void *keep(void *argument)
{
    struct qfs_gpu *gpu = argument;

    pthread_mutex_lock(&gpu->lock);
    while (!gpu->quitting && gpu->phase != OFF) {
        if (gpu->phase != STARTING) {
            pthread_cond_wait(&gpu->changed, &gpu->lock);
        } else if (start(gpu)) {
            wait_until_done(gpu);
            pthread_mutex_unlock(&gpu->lock);
            gpu->setup.backend->close();
            pthread_mutex_lock(&gpu->lock);
        }
    }
    pthread_mutex_unlock(&gpu->lock);
    return NULL;
}

/* The keeper, and the threads that CUDA starts from it, leave signals to the program's own. */
static bool spawn_keeper(struct qfs_gpu *gpu)
{
    sigset_t all;
    sigset_t previous;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    gpu->has_keeper = pthread_create(&gpu->keeper, NULL, keep, gpu) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return gpu->has_keeper;
}

static void wake(struct qfs_gpu *gpu)
{
    static const struct qfs_fault no_thread = {QFS_FAULT_BUSY, "no thread could be made for CUDA"};

    if (gpu->has_keeper || spawn_keeper(gpu))
        enter(gpu, STARTING, "starting CUDA");
    else
        stand_down(gpu, &no_thread);
}

struct qfs_gpu *qfs_gpu_new_with(const struct qfs_gpu_options *options,
                                 const struct qfs_gpu_setup *setup)
{
    struct qfs_gpu *gpu = malloc(sizeof *gpu);
    pthread_condattr_t monotonic;

    if (!gpu)
        return NULL;
    *gpu = (struct qfs_gpu){
        .options = *options, .setup = *setup, .phase = ASLEEP, .state = "not needed yet"};
    pthread_mutex_init(&gpu->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&gpu->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return gpu;
}

struct qfs_gpu *qfs_gpu_new(const struct qfs_gpu_options *options)
{
    static const struct qfs_gpu_setup setup = {
        .backend = &qfs_backend_cuda, .idle_ms = 5000, .retry_ms = 60000};

    return qfs_gpu_new_with(options, &setup);
}

void qfs_gpu_free(struct qfs_gpu *gpu)
{
    if (!gpu)
        return;
    pthread_mutex_lock(&gpu->lock);
    gpu->quitting = true;
    pthread_cond_broadcast(&gpu->changed);
    pthread_mutex_unlock(&gpu->lock);
    if (gpu->has_keeper)
        pthread_join(gpu->keeper, NULL);
    pthread_cond_destroy(&gpu->changed);
    pthread_mutex_destroy(&gpu->lock);
    free(gpu);
}

bool qfs_gpu_require(struct qfs_gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    gpu->required = true;
    gpu->requirers++;
    if (gpu->phase == ASLEEP || gpu->phase == RESTING)
        wake(gpu);
    while (gpu->phase == STARTING)
        pthread_cond_wait(&gpu->changed, &gpu->lock);
    gpu->requirers--;
    bool started = gpu->phase == RUNNING || gpu->phase == ASLEEP;

    pthread_mutex_unlock(&gpu->lock);
    return started;
}

bool qfs_gpu_wants(struct qfs_gpu *gpu, size_t output_bytes)
{
    if (output_bytes < QFS_GPU_WORTHWHILE_BYTES)
        return false;
    pthread_mutex_lock(&gpu->lock);
    if (gpu->phase == ASLEEP || (gpu->phase == RESTING && now_ms() >= gpu->deadline_ms))
        wake(gpu);
    bool running = gpu->phase == RUNNING;

    pthread_mutex_unlock(&gpu->lock);
    return running;
}

static bool pipeline_get(struct qfs_gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    bool running = gpu->phase == RUNNING;

    if (running)
        gpu->users++;
    pthread_mutex_unlock(&gpu->lock);
    return running;
}

static void pipeline_put(struct qfs_gpu *gpu, uint64_t decoded_bytes, const struct qfs_fault *fault)
{
    pthread_mutex_lock(&gpu->lock);
    gpu->users--;
    gpu->decoded_bytes += decoded_bytes;
    if (gpu->phase != RUNNING)
        pthread_cond_broadcast(&gpu->changed);
    else if (fault->kind)
        stand_down(gpu, fault);
    else
        gpu->deadline_ms = now_ms() + gpu->setup.idle_ms;
    pthread_mutex_unlock(&gpu->lock);
}

void qfs_gpu_decode(struct qfs_gpu *gpu, const struct qfs_task *tasks, size_t count)
{
    struct qfs_fault fault = {0};

    if (!pipeline_get(gpu)) {
        qfs_tasks_run_on_cpu(gpu->options.cpu, tasks, count);
        return;
    }
    uint64_t decoded_bytes = qfs_pipeline_run(&gpu->pipeline, tasks, count, &fault);

    pipeline_put(gpu, decoded_bytes, &fault);
}

struct qfs_gpu_status qfs_gpu_status(struct qfs_gpu *gpu)
{
    struct qfs_gpu_status status;

    pthread_mutex_lock(&gpu->lock);
    status.index = gpu->phase == RUNNING ? gpu->pipeline.index : QFS_GPU_ANY;
    status.decoded_bytes = gpu->decoded_bytes;
    memcpy(status.state, gpu->state, sizeof status.state);
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

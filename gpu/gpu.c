/*
 * One thread, the *keeper*, opens the card on demand, and closes it once it is unclaimed, is idle
 * or has failed. Callers only look at the phase.
 *
 *   ASLEEP --demand--> STARTING --> RUNNING --done--> ASLEEP
 *
 * A card that is busy, or slower than the CPU, leads to RESTING, which is ASLEEP after a pause. Any
 * other fault leads to OFF for good, since CUDA's errors can outlast its context.
 */
#include "gpu/gpu.h"

#include "gpu/probe.h"
#include "gpu/setup.h"

#include <errno.h>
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

enum {
    /* If no batch comes back for so long, their holders are taken to be stuck on their sources. */
    PATIENCE_MS = 1000,
};

struct qfs_gpu {
    struct qfs_gpu_options options;
    struct qfs_gpu_setup setup;
    struct qfs_batch batches[QFS_GPU_BATCHES]; /* each is made by its first user */
    _Atomic bool is_checked[QFS_KERNEL_COUNT][QFS_OUTPUT_TYPES];

    pthread_mutex_t lock; /* guards the rest, and is never held across a call to CUDA */
    pthread_cond_t changed;
    enum phase phase;
    int index;           /* of the card, while it is open */
    bool has_context;    /* or is about to */
    int64_t deadline_ms; /* when RUNNING becomes idle, or RESTING ends */
    unsigned taken;      /* a bit for each batch that a caller holds */
    const void *claimer;
    bool is_claim_ending;
    int64_t gain_ms, cost_ms;
    bool required;
    bool is_awaited; /* by qfs_gpu_require(), whose caller reports a fault itself */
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
    if (!gpu->options.log || gpu->is_awaited || fault->kind == QFS_FAULT_ABSENT ||
        strcmp(gpu->logged, fault->text) == 0)
        return;
    memcpy(gpu->logged, fault->text, sizeof gpu->logged);
    (void)snprintf(sentence, sizeof sentence, "decoding on the CPU: %s", fault->text);
    gpu->options.log(sentence);
}

/* Returns false if nothing has changed by then. */
static bool wait_until(struct qfs_gpu *gpu, int64_t ms)
{
    struct timespec deadline = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};

    return pthread_cond_timedwait(&gpu->changed, &gpu->lock, &deadline) != ETIMEDOUT;
}

static bool is_wanted(const struct qfs_gpu *gpu)
{
    return !gpu->quitting && (gpu->required || (gpu->claimer && !gpu->is_claim_ending));
}

/* Returns when nobody is using the card or should again. */
static void wait_until_done(struct qfs_gpu *gpu)
{
    while (gpu->phase == RUNNING) {
        if (!is_wanted(gpu))
            enter(gpu, ASLEEP, "released after its work");
        else if (!gpu->required || gpu->taken)
            pthread_cond_wait(&gpu->changed, &gpu->lock);
        else if (now_ms() >= gpu->deadline_ms)
            enter(gpu, ASLEEP, "released while idle");
        else
            wait_until(gpu, gpu->deadline_ms);
    }
    while (gpu->taken)
        pthread_cond_wait(&gpu->changed, &gpu->lock);
}

static void close_card(struct qfs_gpu *gpu)
{
    pthread_mutex_unlock(&gpu->lock);
    for (size_t i = 0; i < QFS_GPU_BATCHES; i++)
        qfs_batch_clear(&gpu->batches[i]);
    for (size_t i = 0; i < (size_t)QFS_KERNEL_COUNT * QFS_OUTPUT_TYPES; i++)
        gpu->is_checked[i / QFS_OUTPUT_TYPES][i % QFS_OUTPUT_TYPES] = false;
    gpu->setup.backend->close();
    pthread_mutex_lock(&gpu->lock);
}

/* From the opening of a context to its end. */
static void serve(struct qfs_gpu *gpu, int count)
{
    bool required = gpu->required;
    struct qfs_fault fault = {0};
    struct qfs_choice choice;
    int64_t spent_ms = -now_ms();

    pthread_mutex_unlock(&gpu->lock);
    bool is_open =
        qfs_choose_card(gpu->setup.backend, count, gpu->options.index, required, &choice, &fault);
    pthread_mutex_lock(&gpu->lock);

    if (!is_open) {
        stand_down(gpu, &fault);
        return;
    }
    spent_ms += now_ms();
    gpu->index = choice.index;
    enter(gpu, RUNNING, choice.card.name);
    wait_until_done(gpu);
    spent_ms -= now_ms();
    close_card(gpu);
    /* Doubled, for the batches and probes that this has not timed. */
    gpu->cost_ms = 2 * (spent_ms + now_ms());
}

/* The driver may take seconds to start. Until it has, there is no context for anyone to wait for.
 */
static void start(struct qfs_gpu *gpu)
{
    struct qfs_fault fault = {0};
    int count;

    pthread_mutex_unlock(&gpu->lock);
    bool has_cards = gpu->setup.backend->count(&count, &fault);
    pthread_mutex_lock(&gpu->lock);

    if (!has_cards) {
        stand_down(gpu, &fault);
    } else if (!is_wanted(gpu) || (!gpu->required && gpu->gain_ms <= gpu->cost_ms / 2)) {
        enter(gpu, ASLEEP, "the CPU was quicker than CUDA's start");
    } else {
        gpu->has_context = true;
        serve(gpu, count);
        gpu->has_context = false;
        pthread_cond_broadcast(&gpu->changed);
    }
}

static void *keep(void *argument)
{
    struct qfs_gpu *gpu = argument;

    pthread_mutex_lock(&gpu->lock);
    while (!gpu->quitting && gpu->phase != OFF) {
        if (gpu->phase == STARTING)
            start(gpu);
        else
            pthread_cond_wait(&gpu->changed, &gpu->lock);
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

static bool may_wake(const struct qfs_gpu *gpu)
{
    return gpu->phase == ASLEEP || (gpu->phase == RESTING && now_ms() >= gpu->deadline_ms);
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
    *gpu = (struct qfs_gpu){.options = *options,
                            .setup = *setup,
                            .phase = ASLEEP,
                            .cost_ms = setup->cost_ms,
                            .state = "not needed yet"};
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
        .backend = &qfs_backend_cuda, .idle_ms = 5000, .retry_ms = 60000, .cost_ms = 1000};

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
    gpu->required = gpu->is_awaited = true;
    if (gpu->phase == ASLEEP || gpu->phase == RESTING)
        wake(gpu);
    while (gpu->phase == STARTING)
        pthread_cond_wait(&gpu->changed, &gpu->lock);
    gpu->is_awaited = false;
    bool started = gpu->phase == RUNNING || gpu->phase == ASLEEP;

    pthread_mutex_unlock(&gpu->lock);
    return started;
}

bool qfs_gpu_claim(struct qfs_gpu *gpu, const void *claimer, int64_t gain_ms)
{
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->required && !gpu->claimer && gain_ms > gpu->cost_ms && may_wake(gpu)) {
        gpu->claimer = claimer;
        wake(gpu);
    }
    bool has_claim = gpu->claimer == claimer;

    if (has_claim)
        gpu->gain_ms = gain_ms;
    pthread_mutex_unlock(&gpu->lock);
    return has_claim;
}

void qfs_gpu_unclaim(struct qfs_gpu *gpu, const void *claimer, bool was_slower)
{
    static const struct qfs_fault slower = {QFS_FAULT_BUSY, "the GPU was slower than the CPU"};

    pthread_mutex_lock(&gpu->lock);
    if (gpu->claimer == claimer && !gpu->is_claim_ending) {
        gpu->is_claim_ending = true;
        if (was_slower && gpu->phase == RUNNING)
            stand_down(gpu, &slower);
        pthread_cond_broadcast(&gpu->changed);
        while (gpu->has_context)
            pthread_cond_wait(&gpu->changed, &gpu->lock);
        gpu->claimer = NULL;
        gpu->is_claim_ending = false;
    }
    pthread_mutex_unlock(&gpu->lock);
}

/* With the lock held. Returns the batch's number, or QFS_GPU_BATCHES for none. */
static int take_batch(struct qfs_gpu *gpu, const void *claimer)
{
    if (gpu->required && may_wake(gpu))
        wake(gpu);
    while (gpu->required && gpu->phase == STARTING)
        pthread_cond_wait(&gpu->changed, &gpu->lock);
    while (gpu->phase == RUNNING && is_wanted(gpu) && (gpu->required || gpu->claimer == claimer)) {
        int number = __builtin_ctz(~gpu->taken);

        if (number < QFS_GPU_BATCHES) {
            gpu->taken |= 1U << number;
            return number;
        }
        if (!gpu->required || !wait_until(gpu, now_ms() + PATIENCE_MS))
            break;
    }
    return QFS_GPU_BATCHES;
}

static void return_batch(struct qfs_gpu *gpu, struct qfs_batch *batch)
{
    pthread_mutex_lock(&gpu->lock);
    if (!batch->fault.kind)
        gpu->decoded_bytes += batch->downloaded_bytes;
    batch->downloaded_bytes = 0;
    gpu->taken &= ~(1U << (batch - gpu->batches));
    if (gpu->phase == RUNNING && batch->fault.kind)
        stand_down(gpu, &batch->fault);
    else if (gpu->phase == RUNNING)
        gpu->deadline_ms = now_ms() + gpu->setup.idle_ms;
    pthread_cond_broadcast(&gpu->changed);
    pthread_mutex_unlock(&gpu->lock);
}

struct qfs_batch *qfs_gpu_batch_get(struct qfs_gpu *gpu, const void *claimer)
{
    pthread_mutex_lock(&gpu->lock);
    int number = take_batch(gpu, claimer);
    int index = gpu->index;

    pthread_mutex_unlock(&gpu->lock);
    if (number == QFS_GPU_BATCHES)
        return NULL;

    const struct qfs_backend *backend = gpu->setup.backend;
    struct qfs_batch *batch = &gpu->batches[number];

    if (backend->attach(index, &batch->fault) && (batch->pinned || qfs_batch_init(batch, backend)))
        return batch;
    return_batch(gpu, batch);
    return NULL;
}

void qfs_gpu_check(struct qfs_gpu *gpu, struct qfs_batch *batch, const struct qfs_method *method,
                   enum qfs_output output)
{
    _Atomic bool *is_checked = &gpu->is_checked[method->kernel][output];

    if (!*is_checked && qfs_probe_kernel(batch, gpu->options.cpu, method, output))
        *is_checked = true;
}

bool qfs_gpu_batch_put(struct qfs_gpu *gpu, struct qfs_batch *batch)
{
    bool ok = qfs_batch_finish(batch);

    return_batch(gpu, batch);
    return ok;
}

bool qfs_gpu_run(struct qfs_gpu *gpu, const struct qfs_job *job, const void *input, void *output)
{
    struct qfs_batch *batch = qfs_gpu_batch_get(gpu, NULL);

    if (!batch)
        return false;
    qfs_gpu_check(gpu, batch, &job->method, job->output);
    memcpy(qfs_batch_add(batch, job, QFS_CODES_IN_INPUT, 0), input, job->input_size);
    qfs_batch_download(batch, output, 0, qfs_job_output_size(job));
    return qfs_gpu_batch_put(gpu, batch);
}

struct qfs_gpu_status qfs_gpu_status(struct qfs_gpu *gpu)
{
    struct qfs_gpu_status status;

    pthread_mutex_lock(&gpu->lock);
    status.index = gpu->phase == RUNNING ? gpu->index : QFS_GPU_ANY;
    status.decoded_bytes = gpu->decoded_bytes;
    memcpy(status.state, gpu->state, sizeof status.state);
    pthread_mutex_unlock(&gpu->lock);
    return status;
}

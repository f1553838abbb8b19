#include "fs/supervisor/quarantine.h"

#include "codec/base/scope.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEATHS_MAX = 4,
    /* A task gets more tries, so that a model that it parses or reads is blamed first. */
    TASK_DEATHS_MAX = 2 * DEATHS_MAX,
    SUSPECTS_MAX = 64,
    HELD_MAX = 4096,
    WARY_SECONDS = 2,
};

/* Something that a worker was busy with when it died: a task, by its number, or else a model. */
struct suspect {
    struct qfs_identity model;
    uint64_t number;
    unsigned deaths;     /* counts the present try too */
    unsigned held_count; /* at its last try; a model that is set aside since may explain them */
};

struct suspects {
    struct suspect all[SUSPECTS_MAX];
    unsigned last_replaced;
};

/* Shared by all the workers of a mount, of which one lives at a time. */
static struct memory {
    struct suspects tasks, parses, crashes;
    struct qfs_identity crashed; /* what the last worker crashed in; all zero for nothing */
    struct qfs_identity held[HELD_MAX];
    _Atomic unsigned held_count;
} * memory;

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction former_actions[NSIG];
static gint64 wary_until;
static pthread_mutex_t task_turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t parse_turn = PTHREAD_MUTEX_INITIALIZER;

/* This thread's. The first two are set only while it has their turn. */
static _Thread_local struct suspect *task, *parse;
static _Thread_local struct qfs_identity task_model, parse_model;

bool qfs_quarantine_share(GError **error)
{
    void *shared =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    memory = shared == MAP_FAILED ? NULL : shared;
    return memory || qfs_fail_errno(error, "cannot map memory to share with the workers");
}

/* A file that is renamed or has its mode changed is as deadly as before. */
static struct qfs_identity identity_of(const struct qfs_source *model)
{
    struct qfs_identity identity = qfs_identity_of(&model->stat);

    identity.changed = (struct timespec){0};
    return identity;
}

static bool same_model(struct qfs_identity a, struct qfs_identity b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool is_held(struct qfs_identity model)
{
    for (unsigned i = 0; memory && i < memory->held_count; i++) {
        if (same_model(memory->held[i], model))
            return true;
    }
    return false;
}

bool qfs_quarantine_holds(const struct qfs_source *model)
{
    return is_held(identity_of(model));
}

static void set_aside(struct qfs_identity model)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    QFS_LOCK_SCOPE(&lock);

    if (memory->held_count < HELD_MAX && !is_held(model)) {
        memory->held[memory->held_count] = model;
        memory->held_count++;
    }
}

/* Counts a death against a suspect before the work begins, since a worker that dies cannot. */
static struct suspect *accuse(struct suspects *suspects, struct qfs_identity model, uint64_t number)
{
    struct suspect *found = NULL;

    for (struct suspect *each = suspects->all; each < suspects->all + SUSPECTS_MAX; each++) {
        if (each->deaths > 0 && each->number == number && same_model(each->model, model)) {
            each->deaths = each->held_count == memory->held_count ? each->deaths + 1 : 1;
            each->held_count = memory->held_count;
            return each;
        }
        found = each->deaths == 0 ? each : found;
    }
    if (!found)
        found = &suspects->all[++suspects->last_replaced % SUSPECTS_MAX];
    *found = (struct suspect){model, number, 1, memory->held_count};
    return found;
}

/* Afterwards the signal has the effect that it would have had. */
static void note_crash(int number, siginfo_t *cause, void *unused)
{
    memory->crashed = parse_model.inode ? parse_model : task_model;
    sigaction(number, &former_actions[number], NULL);
    if (cause->si_code <= 0)
        raise(number);
}

void qfs_quarantine_start(bool follows_death)
{
    const struct sigaction action = {.sa_sigaction = note_crash, .sa_flags = SA_SIGINFO};

    if (memory->crashed.inode && accuse(&memory->crashes, memory->crashed, 0)->deaths >= DEATHS_MAX)
        set_aside(memory->crashed);
    memory->crashed = (struct qfs_identity){0};
    if (follows_death)
        wary_until = g_get_monotonic_time() + (gint64)WARY_SECONDS * G_USEC_PER_SEC;
    for (size_t i = 0; i < G_N_ELEMENTS(crash_signals); i++)
        sigaction(crash_signals[i], &action, &former_actions[crash_signals[i]]);
}

bool qfs_quarantine_is_wary(void)
{
    return g_get_monotonic_time() < wary_until;
}

/* Gives up after a while, as whoever has the turn may be waiting for a store that hangs. */
static bool take_turn(pthread_mutex_t *turn, bool is_suspected)
{
    struct timespec limit;

    if (!wary_until || (!is_suspected && !qfs_quarantine_is_wary()))
        return false;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += WARY_SECONDS;
    return pthread_mutex_timedlock(turn, &limit) == 0;
}

static void acquit(struct suspect **suspect, pthread_mutex_t *turn)
{
    if (!*suspect)
        return;
    (*suspect)->deaths = 0;
    *suspect = NULL;
    pthread_mutex_unlock(turn);
}

static bool check_not_held(const struct qfs_source *model, GError **error)
{
    return !qfs_quarantine_holds(model) ||
           qfs_fail(error,
                    "%s: it was set aside, as reading it killed the worker %d times; replace it, "
                    "or mount again, for another try",
                    model->path, DEATHS_MAX);
}

bool qfs_quarantine_begin_task(uint64_t number, bool is_repeated)
{
    if (take_turn(&task_turn, is_repeated))
        task = accuse(&memory->tasks, (struct qfs_identity){0}, number);
    return !task || task->deaths <= TASK_DEATHS_MAX;
}

void qfs_quarantine_end_task(void)
{
    task_model = (struct qfs_identity){0};
    acquit(&task, &task_turn);
}

bool qfs_quarantine_enter(const struct qfs_source *model, GError **error)
{
    task_model = identity_of(model);
    if (task && task->deaths > DEATHS_MAX && !is_held(task_model))
        set_aside(task_model);
    return check_not_held(model, error);
}

bool qfs_quarantine_begin_parse(const struct qfs_source *model, GError **error)
{
    parse_model = identity_of(model);
    if (take_turn(&parse_turn, task != NULL))
        parse = accuse(&memory->parses, parse_model, 0);
    if (parse && parse->deaths > DEATHS_MAX)
        set_aside(parse_model);
    if (check_not_held(model, error))
        return true;
    qfs_quarantine_end_parse();
    return false;
}

void qfs_quarantine_end_parse(void)
{
    parse_model = (struct qfs_identity){0};
    acquit(&parse, &parse_turn);
}

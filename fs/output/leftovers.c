#include "fs/output/leftovers.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

/* The list only grows, at its head, and each member is added whole. */
static struct leftover {
    char *path;
    const struct leftover *next;
} const *_Atomic leftovers;

static void on_signal(int number)
{
    for (const struct leftover *leftover = leftovers; leftover; leftover = leftover->next) {
        if (unlink(leftover->path) != 0)
            rmdir(leftover->path);
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* One that is ignored, as under nohup, stays so. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;

        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            signal(numbers[i], on_signal);
    }
}

char *qfs_leftovers_name(const char *folder)
{
    return g_strdup_printf("%s/.qfs-%08x%08x.part", folder, g_random_int(), g_random_int());
}

void qfs_leftovers_add(const char *path)
{
    if (!leftovers)
        catch_signals();
    leftovers = g_memdup2(&(struct leftover){g_strdup(path), leftovers}, sizeof *leftovers);
}

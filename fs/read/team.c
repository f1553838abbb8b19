#include "fs/read/team.h"

#include <glib.h>
#include <pthread.h>

void qfs_team_run(unsigned threads, void *(*work)(void *context), void *context)
{
    g_autofree pthread_t *helpers = g_new(pthread_t, threads);
    unsigned started = 0;

    while (started + 1 < threads && pthread_create(&helpers[started], NULL, work, context) == 0)
        started++;
    work(context);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

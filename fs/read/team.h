/* Runs one function on several threads at once. */
#pragma once

/* Returns when every call has. The caller is one of the threads, and the only one if need be. */
void qfs_team_run(unsigned threads, void *(*work)(void *context), void *context);

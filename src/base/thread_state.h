/* What the scheduler says of a thread that we wait for. */
#pragma once

#include <sys/types.h>

/* The state's letter in proc(5), such as 'R' or 'T'; 'X' if there is no such thread. */
char thread_state(pid_t pid, pid_t thread);

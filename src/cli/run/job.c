/* Starts and stops jobs. */
#include "run/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/runtime.h"
#include "base/tree.h"
#include "invocation/command.h"
#include "invocation/rpc.h"
#include "run/daemon.h"
#include "run/environment.h"
#include "run/private.h"

enum {
    STOP_TIMEOUT_S = 60
};

int job_start(const json_t *params)
{
    char user[PATH_MAX], above[PATH_MAX], folder[PATH_MAX + 16];

    unsetenv("RNIC_JOB"); /* a job that is started in another lies beside it */
    int status = private_prepare_folder();

    if (status)
        return status;
    runtime_user_dir(user);
    snprintf(folder, sizeof(folder), "%s/" RUNTIME_JOB_PREFIX "XXXXXX",
             realpath(user, above) ? above : user);
    if (!mkdtemp(folder))
        return fail(status_for_error(-errno), "cannot make a job's folder in %s: %s", user,
                    strerror(errno));
    status = environment_set("RNIC_JOB", folder);
    if (!status && (status = daemon_hold_private(params, true)))
        job_stop();
    return status;
}

/* Returns the job's folder, or NULL. Nothing else is ever taken for one, since it is removed. */
static const char *job_folder(void)
{
    const char *job = getenv("RNIC_JOB");
    char folder[PATH_MAX];

    runtime_private_dir(folder);
    return job && !strcmp(job, folder) &&
                   !strncmp(basename(job), RUNTIME_JOB_PREFIX, strlen(RUNTIME_JOB_PREFIX))
               ? job
               : NULL;
}

int job_connect(void)
{
    char path[PATH_MAX];

    if (!job_folder())
        return fail(EXIT_NO_DAEMON, "no job is running here: it has ended, or this shell lacks the "
                                    "variables that 'rnicctl job start' printed");
    int fd = runtime_connect_private(path);

    if (fd < 0)
        return fail(EXIT_NO_DAEMON, "the job's daemon does not answer at %s: %s", path,
                    strerror(-fd));
    rpc_adopt(fd, path);
    return EXIT_DONE;
}

/* The daemon keeps the pipe's other end until it exits. One that is gone or going needs no word. */
static int stop_daemon(void)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return fail(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
    int error = rpc_try_with_fd("daemon.stop", NULL, ends[1], NULL);
    struct pollfd daemon = {.fd = ends[0], .events = POLLIN};

    close(ends[1]);
    bool ended = error || TEMP_FAILURE_RETRY(poll(&daemon, 1, STOP_TIMEOUT_S * 1000)) == 1;

    close(ends[0]);
    if (!ended)
        return fail(EXIT_FAILED, "the job's daemon has not ended in %d s", STOP_TIMEOUT_S);
    return rpc_daemon_is_leaving(error) ? EXIT_DONE : rpc_report(error);
}

int job_stop(void)
{
    const char *folder = job_folder();
    int status = folder && rpc_socket() >= 0 ? stop_daemon() : EXIT_DONE;

    rpc_close();
    if (!status && folder)
        tree_remove(folder); /* which a daemon that was killed has left */
    return status;
}

void job_forget_if_ended(void)
{
    const char *job = getenv("RNIC_JOB"), *socket = getenv("RNIC_SOCKET");

    if (!job || !access(job, F_OK) || errno != ENOENT)
        return;
    if (socket && !strncmp(socket, job, strlen(job))) {
        unsetenv("RNIC_SOCKET");
        unsetenv("RNIC_RUN");
        unsetenv("RNIC_GUEST_SOCKET");
    }
    unsetenv("RNIC_JOB");
}

/* Starts the private daemon, cut loose from whoever happened to need it first. */
#include "run/private.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/confinement.h"
#include "base/layout.h"
#include "base/runtime.h"
#include "invocation/command.h"
#include "invocation/rpc.h"
#include "run/inheritance.h"

enum {
    LOCK_TIMEOUT_S = 120,
    ATTEMPTS = 5,    /* a daemon that is leaving takes two: it refuses, and then it hangs up */
    LISTENER_FD = 3, /* where systemd's protocol, which the daemon follows, has it */
    SPARE_FD = 10,
};

/* Whoever can write to the folder could put their own socket in the daemon's place. */
bool private_folder_is_safe(const char *path)
{
    const char *chosen = getenv("RNIC_RUNTIME_DIR");
    struct stat status;

    if (chosen && *chosen)
        return !stat(path, &status) && S_ISDIR(status.st_mode);
    return !lstat(path, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 022);
}

int private_prepare_folder(void)
{
    char path[PATH_MAX];

    runtime_private_dir(path);
    if (mkdir(path, 0700) && errno != EEXIST)
        return fail(status_for_error(-errno),
                    "cannot make %s: %s; RNIC_RUNTIME_DIR chooses another folder", path,
                    strerror(errno));
    if (!private_folder_is_safe(path))
        return fail(
            EXIT_NOT_PERMITTED,
            "%s is not a folder of yours alone; remove it, or set RNIC_RUNTIME_DIR to one that is",
            path);
    return EXIT_DONE;
}

static void interrupt_wait(UNUSED int signal)
{
}

int private_lock(int *lock)
{
    struct sigaction wake = {.sa_handler = interrupt_wait}, before;
    char path[PATH_MAX];
    int status = private_prepare_folder();

    if (status)
        return status;
    runtime_private_file(path, "lock");
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (*lock < 0)
        return fail(status_for_error(-errno), "cannot open %s: %s", path, strerror(errno));
    sigaction(SIGALRM, &wake, &before);
    alarm(LOCK_TIMEOUT_S);
    int error = flock(*lock, LOCK_EX) ? errno : 0;

    alarm(0);
    sigaction(SIGALRM, &before, NULL);
    if (!error)
        return EXIT_DONE;
    close(*lock);
    return fail(EXIT_FAILED, "cannot lock %s: %s", path,
                error == EINTR ? "another rnicctl holds it and seems stuck" : strerror(error));
}

static _Noreturn void become_daemon(const char *program, bool for_job, int listener, int log)
{
    const char *level = getenv("RNIC_LOG_LEVEL");
    char folder[PATH_MAX], whole[PATH_MAX], pid[16];

    runtime_private_dir(folder);
    snprintf(pid, sizeof(pid), "%d", getpid());
    inheritance_drop();
    setenv("RNIC_RUNTIME_DIR", realpath(folder, whole) ? whole : folder, true);
    setenv("LISTEN_PID", pid, true);
    setenv("LISTEN_FDS", "1", true);
    /* Either may be among the four that are about to be replaced. */
    listener = fcntl(listener, F_DUPFD, SPARE_FD);
    log = fcntl(log, F_DUPFD, SPARE_FD);
    if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0 || dup2(listener, LISTENER_FD) < 0 || chdir("/"))
        _exit(EXIT_FAILED);
    closefrom(LISTENER_FD + 1);
    const char *words[] = {program, for_job ? "--job" : "--private", "--log-level",
                           level && *level ? level : "info", NULL};

    /* Not execve(), in which an outer run's library would report the emptied environment. */
    syscall(SYS_execve, program, words, environ);
    _exit(fail(EXIT_FAILED, "cannot run %s: %s", program, strerror(errno)));
}

/* Removes the usual name of the socket if that is a link, and returns whether it was. */
static bool remove_link(void)
{
    char path[PATH_MAX];
    struct stat status;

    runtime_private_file(path, "sock");
    return !lstat(path, &status) && S_ISLNK(status.st_mode) && !unlink(path);
}

/*
 * A daemon whose confinement is a danger listens under a name of its own, which its programs keep.
 * The usual name is then only a link, which a freer run can take for another daemon.
 */
static int open_listener(char path[PATH_MAX])
{
    char usual[PATH_MAX], extension[32];

    remove_link();
    runtime_private_file(path, "sock");
    if (!confinement_is_dangerous())
        return runtime_listen(path, 0600);
    runtime_private_file(usual, "sock");
    unlink(usual); /* nobody listens there */
    snprintf(extension, sizeof(extension), "%d.sock", getpid());
    runtime_private_file(path, extension);
    return symlink(strrchr(path, '/') + 1, usual) ? -errno : runtime_listen(path, 0600);
}

/* The socket listens before the daemon runs, so there is no readiness to wait for. */
static int start_daemon(bool for_job)
{
    char program[PATH_MAX], socket_path[PATH_MAX], log_path[PATH_MAX];
    int error = layout_find(LAYOUT_DAEMON, program);

    if (error)
        return fail(EXIT_FAILED, "cannot find rnicd beside this program: %s", strerror(-error));
    int listener = open_listener(socket_path);

    if (listener < 0)
        return fail(status_for_error(listener), "cannot listen on %s: %s", socket_path,
                    strerror(-listener));
    runtime_private_file(log_path, "log");
    unlink(log_path); /* a daemon that was passed over may still write to it */
    int log =
        open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    pid_t child = log < 0 ? -1 : fork();

    if (child == 0) {
        if (fork() == 0)
            become_daemon(program, for_job, listener, log);
        _exit(EXIT_DONE);
    }
    error = child < 0 ? errno : 0;
    close(listener);
    if (log >= 0)
        close(log);
    if (error)
        return fail(EXIT_FAILED, "cannot start rnicd with its log in %s: %s", log_path,
                    strerror(error));
    waitpid(child, NULL, 0);
    return EXIT_DONE;
}

static int fail_with_log(void)
{
    char path[PATH_MAX], line[512] = "", next[sizeof(line)];

    runtime_private_file(path, "log");
    FILE *log = fopen(path, "re");

    while (log && fgets(next, sizeof(next), log))
        snprintf(line, sizeof(line), "%.*s", (int)strcspn(next, "\n"), next);
    if (log)
        fclose(log);
    return fail(EXIT_NO_DAEMON, "the private daemon does not stay up; %s ends: %s", path, line);
}

int private_call(const char *method, json_t *params, json_t **result, bool for_job)
{
    char path[PATH_MAX];

    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const char *job = for_job ? getenv("RNIC_JOB") : NULL;

        /* A job's daemon that has waited in vain for its first run removes the folder. */
        if (job)
            mkdir(job, 0700);
        int fd = runtime_connect_private(path);

        if (runtime_is_absent(fd)) {
            int status = start_daemon(for_job);

            if (status)
                return status;
            fd = runtime_connect_private(path);
        }
        if (runtime_is_absent(fd))
            continue;
        if (fd == -EPERM)
            return fail(
                EXIT_NOT_PERMITTED,
                "another user is listening on %s; set RNIC_RUNTIME_DIR to a folder of your own",
                path);
        if (fd < 0)
            return fail(status_for_error(fd), "cannot connect to %s: %s%s", path, strerror(-fd),
                        fd == -ENAMETOOLONG ? "; set RNIC_RUNTIME_DIR to a shorter path" : "");
        rpc_adopt(fd, path);
        int error = rpc_try(method, params, result);

        if (error == -EBUSY && remove_link())
            remark("%s, so this run gets another, and cannot reach that one's programs",
                   rpc_reason());
        else if (error == -EBUSY)
            json_object_del(params, "may_replace"); /* someone has confined it on purpose */
        else if (!rpc_daemon_is_leaving(error))
            return rpc_report(error);
    }
    return fail_with_log();
}

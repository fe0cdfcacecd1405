/*
 * Follows a run into the programs that its processes start. One whose LD_PRELOAD was set anew gets
 * us added again, and the run is told of any that we cannot get into.
 */
#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/reach.h"
#include "base/runtime.h"
#include "loader/next.h"
#include "loader/system.h"

#define PRELOAD "LD_PRELOAD="

struct start {
    const char *file;
    bool searches; /* PATH */
    char *const *words;
    bool spawns;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static const char *library;

__attribute__((constructor)) static void remember_run(void)
{
    runtime_remember_run();
    library = runtime_run_key() ? own_path() : NULL;
}

/* gcc's AddressSanitizer refuses to start behind a preloaded library, lest that replace malloc. */
DEFINE(const char *, __asan_default_options, (void))
{
    return "verify_asan_link_order=0";
}

/* `name` ends in '='. */
static const char *value_in(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, name, strlen(name)))
            return *environment + strlen(name);
    return "";
}

static bool loads_us(char *const *environment)
{
    const char *folders = value_in(environment, "LD_LIBRARY_PATH=");
    size_t length = MAX(basename(library) - library, 1) - 1;

    if (strstr(value_in(environment, PRELOAD), basename(library)))
        return true;
    for (;; folders++) {
        if (!strncmp(folders, library, length) && strchr(":", folders[length]))
            return true;
        if (!(folders = strchr(folders, ':')))
            return false;
    }
}

static void check(const struct start *start, char *const *environment)
{
    char path[PATH_MAX];

    if ((!start->searches && !strchr(start->file, '/')) || !reach_find(start->file, path))
        return;
    const char *obstacle = reach_obstacle(path);

    if (!obstacle && !*value_in(environment, "RNIC_SOCKET="))
        obstacle = loads_us(environment)
                       ? "RNIC_SOCKET was taken from its environment"
                       : "its environment was emptied; keep LD_PRELOAD and the RNIC_ variables";
    if (obstacle)
        reach_report(path, obstacle);
}

static int perform(const struct start *start, char *const *environment)
{
    if (!start->spawns)
        return (start->searches ? NEXT(execvpe, "execvpe", NULL) : NEXT(execve, "execve", NULL))(
            start->file, start->words, environment);
    return (start->searches ? NEXT(posix_spawnp, "posix_spawnp", NULL)
                            : NEXT(posix_spawn, "posix_spawn", NULL))(
        start->pid, start->file, start->actions, start->attributes, start->words, environment);
}

/* It may be in a child of vfork(), so it allocates only on the stack. */
static int perform_with_us(const struct start *start, char *const *environment)
{
    const char *others = value_in(environment, PRELOAD);
    char *preload = alloca(sizeof(PRELOAD ":") + strlen(others) + strlen(library));
    size_t count = 0;

    while (environment[count])
        count++;
    char **changed = alloca((count + 2) * sizeof(*changed)), **end = changed;

    for (size_t i = 0; i < count; i++)
        if (strncmp(environment[i], PRELOAD, strlen(PRELOAD)) != 0)
            *end++ = environment[i];
    stpcpy(stpcpy(stpcpy(stpcpy(preload, PRELOAD), others), *others ? ":" : ""), library);
    end[0] = preload;
    end[1] = NULL;
    return perform(start, changed);
}

static int launch(struct start start, char *const *environment)
{
    if (!library || !start.file)
        return perform(&start, environment);
    int saved = errno;

    check(&start, environment);
    errno = saved;
    if (*value_in(environment, "RNIC_SOCKET=") && !loads_us(environment) && !strchr(library, ' '))
        return perform_with_us(&start, environment);
    return perform(&start, environment);
}

/* For the execl family, whose words end with NULL. execle() has its environment after that. */
static int launch_list(struct start start, const char *first, va_list rest, bool has_environment)
{
    size_t count = 1;
    va_list copy;

    va_copy(copy, rest);
    for (const char *word = first; word; word = va_arg(copy, const char *))
        count++;
    va_end(copy);
    char **words = alloca(count * sizeof(*words));

    for (size_t i = 0; i < count; i++)
        words[i] = i ? va_arg(rest, char *) : (char *)first;
    start.words = words;
    return launch(start, has_environment ? va_arg(rest, char *const *) : environ);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and parameter lists

#define EXEC(name, searching, parameters, environment)                                             \
    DEFINE(int, name, parameters)                                                                  \
    {                                                                                              \
        return launch((struct start){file, searching, .words = words}, environment);               \
    }

#define EXEC_LIST(name, searching, has_environment)                                                \
    DEFINE(int, name, (const char *file, const char *first, ...))                                  \
    {                                                                                              \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, first);                                                                     \
        int result = launch_list((struct start){file, .searches = searching}, first, rest,         \
                                 has_environment);                                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

#define SPAWN(name, searching)                                                                     \
    DEFINE(int, name,                                                                              \
           (pid_t * pid, const char *file, const posix_spawn_file_actions_t *actions,              \
            const posix_spawnattr_t *attributes, char *const *words, char *const *environment))    \
    {                                                                                              \
        return launch((struct start){file, searching, words, true, pid, actions, attributes},      \
                      environment);                                                                \
    }

// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
EXEC(execve, false, (const char *file, char *const *words, char *const *environment), environment)
EXEC(execvpe, true, (const char *file, char *const *words, char *const *environment), environment)
EXEC(execv, false, (const char *file, char *const *words), environ)
EXEC(execvp, true, (const char *file, char *const *words), environ)
EXEC_LIST(execl, false, false)
EXEC_LIST(execle, false, true)
EXEC_LIST(execlp, true, false)
SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)
// clang-format on

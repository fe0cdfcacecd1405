/*
 * dlsym() on a handle of libibverbs would pass us by. So a program that opens it gets the library
 * loaded, and the handle of an empty one that needs first us and then it.
 */
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/next.h"
#include "loader/system.h"

#define VERBS "libibverbs.so"

struct request {
    const char *name;
    int flags;
};

static char handle_path[PATH_MAX];

static void find_handle(void)
{
    const char *own = own_path();

    snprintf(handle_path, sizeof(handle_path), "%.*slibrnic-handle.so", (int)(basename(own) - own),
             own);
}

/* Returns the folders that are searched for the code at `address`, to be freed, or NULL. */
static Dl_serinfo *search_path(const void *address)
{
    Dl_serinfo size, *path;
    struct link_map *object;
    Dl_info info;

    if (!dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ||
        dlinfo(object, RTLD_DI_SERINFOSIZE, &size) || !(path = malloc(size.dls_size)))
        return NULL;
    *path = size;
    dlinfo(object, RTLD_DI_SERINFO, path);
    return path;
}

/* Tries the folders that the caller's RPATH or RUNPATH adds. Its path and ours end alike. */
static void *open_in_callers_folders(struct request request, const void *caller)
{
    Dl_serinfo *theirs = search_path(caller), *ours = search_path(handle_path);
    unsigned int count = theirs && ours ? theirs->dls_cnt : 0;
    char path[PATH_MAX];
    void *handle = NULL;

    for (unsigned int common = ours ? ours->dls_cnt : 0; count && common; count--)
        if (strcmp(theirs->dls_serpath[count - 1].dls_name, ours->dls_serpath[--common].dls_name) !=
            0)
            break;
    for (unsigned int i = 0; i < count && !handle; i++) {
        snprintf(path, sizeof(path), "%s/%s", theirs->dls_serpath[i].dls_name, request.name);
        handle = system_dlopen(path, request.flags);
    }
    free(theirs);
    free(ours);
    return handle;
}

static void *open_as_caller(struct request request, const void *caller)
{
    void *handle = system_dlopen(request.name, request.flags | RTLD_NOLOAD);

    if (!handle && !strchr(request.name, '/'))
        handle = open_in_callers_folders(request, caller);
    return handle ? handle : system_dlopen(request.name, request.flags);
}

__attribute__((noinline)) static struct request substitute(struct request request,
                                                           const void *caller)
{
    static pthread_once_t found = PTHREAD_ONCE_INIT;
    const char *file = request.name ? basename(request.name) : "";

    if (strcmp(file, VERBS) != 0 && strncmp(file, VERBS ".1", strlen(VERBS ".1")) != 0)
        return request;
    /* Only a development package has the name with no number. */
    if (!open_as_caller(request, caller) &&
        (strcmp(request.name, VERBS) != 0 ||
         !open_as_caller((struct request){VERBS ".1", request.flags}, caller)))
        return request;
    pthread_once(&found, find_handle);
    return (struct request){handle_path, request.flags & ~RTLD_NOLOAD};
}

__attribute__((noinline)) static __typeof__(&dlopen) next_dlopen(void)
{
    return NEXT(dlopen, "dlopen", NULL);
}

/* The C library searches by its caller's RUNPATH and $ORIGIN, so this has to end in a jump. */
#ifdef __clang__
#define JUMP __attribute__((musttail)) return
#else
#define JUMP return
#pragma GCC optimize("O2,no-stack-protector")
#endif

EXPORTED void *own_dlopen(const char *name, int flags) __asm__("dlopen");

__attribute__((no_sanitize("address", "thread", "undefined"),
               no_profile_instrument_function)) void *
own_dlopen(const char *name, int flags)
{
    struct request request = substitute((struct request){name, flags}, __builtin_return_address(0));

    JUMP next_dlopen()(request.name, request.flags);
}

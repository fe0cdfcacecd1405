/*
 * The dynamic loader finds libibverbs as it would without us, so it may be any release, from any
 * folder, and a plug-in may have loaded it outside the global scope.
 */
#include "loader/system.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "loader/next.h"

_Thread_local bool system_is_searching;

struct candidate {
    int skip;
    char path[PATH_MAX];
};

void *system_dlopen(const char *name, int flags)
{
    return NEXT(dlopen, "dlopen", NULL)(name, flags);
}

static Dl_info describe(const void *address)
{
    Dl_info info = {0};

    dladdr(address, &info);
    return info;
}

const char *own_path(void)
{
    static const char here;

    return describe(&here).dli_fname;
}

/* A Python wheel's copy has a hash in its name. */
static int take_candidate(struct dl_phdr_info *object, size_t size UNUSED, void *argument)
{
    struct candidate *candidate = argument;

    if (strncmp(basename(object->dlpi_name), "libibverbs", strlen("libibverbs")) != 0 ||
        candidate->skip-- > 0)
        return 0;
    snprintf(candidate->path, sizeof(candidate->path), "%s", object->dlpi_name);
    return 1;
}

static void *look_up(void *handle, const char *name, const char *version)
{
    void *symbol = version ? dlvsym(handle, name, version) : dlsym(handle, name);

    if (!symbol)
        dlerror(); /* the program has not asked */
    return symbol && describe(symbol).dli_fname != own_path() ? symbol : NULL;
}

static void *search(const char *name, const char *version)
{
    void *symbol = look_up(RTLD_NEXT, name, version);
    struct candidate candidate;

    for (int tried = 0; !symbol; tried++) {
        candidate.skip = tried;
        if (!dl_iterate_phdr(take_candidate, &candidate))
            break;
        void *handle = system_dlopen(candidate.path, RTLD_LAZY | RTLD_NOLOAD);

        /* The one that has it stays open, since the symbol is kept. */
        if (handle && !(symbol = look_up(handle, name, version)))
            dlclose(handle);
    }
    return symbol;
}

void *system_symbol(void *_Atomic *cache, const char *name, const char *version)
{
    void *symbol = atomic_load_explicit(cache, memory_order_relaxed);

    if (!symbol) {
        symbol = search(name, version);
        atomic_store_explicit(cache, symbol, memory_order_relaxed);
    }
    return symbol;
}

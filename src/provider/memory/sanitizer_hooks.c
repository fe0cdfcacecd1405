/* Revokes a large block as it is freed. The sanitizer will unmap it, at once or later. */
#include "memory/sanitizer_hooks.h"

#include <dlfcn.h>

#include "memory/leases.h"

enum {
    OWN_MAPPING_BYTES = 128 << 10 /* smaller blocks lie in memory that stays mapped */
};

static int (*is_block)(const void *block);
static size_t (*size_of_block)(const void *block);

static void note_allocated(const void *block UNUSED, size_t size UNUSED)
{
}

static void note_freed(const void *block)
{
    size_t size = leases_exist() && is_block(block) ? size_of_block(block) : 0;

    if (size >= OWN_MAPPING_BYTES)
        leases_revoke((struct range){(uintptr_t)block, (uintptr_t)block + size});
}

void sanitizer_hooks_install(void)
{
    static atomic_bool installed;

    if (atomic_exchange(&installed, true))
        return;
    int (*install)(void (*)(const void *, size_t), void (*)(const void *)) =
        dlsym(RTLD_DEFAULT, "__sanitizer_install_malloc_and_free_hooks");

    is_block = dlsym(RTLD_DEFAULT, "__sanitizer_get_ownership");
    size_of_block = dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size");
    if (install && is_block && size_of_block)
        install(note_allocated, note_freed);
    else
        dlerror();
}

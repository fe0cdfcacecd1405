/* Rewrites entries of a loaded library's global offset table. */
#include "cm/hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

struct library {
    const struct link_map *map;
    uintptr_t sealed_start, sealed_end; /* the pages that the loader made read-only */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int find_sealed_pages(struct dl_phdr_info *object, size_t size UNUSED, void *argument)
{
    struct library *library = argument;

    if (object->dlpi_addr != library->map->l_addr)
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_GNU_RELRO) {
            library->sealed_start = align_down(start, getpagesize());
            library->sealed_end = align_down(start + segment->p_memsz, getpagesize());
        }
    }
    return 1;
}

static uintptr_t dynamic_value(const struct library *library, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = library->map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as integers

/* On most architectures the loader has added the library's base already. */
static const void *dynamic_table(const struct library *library, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(library, tag), base = library->map->l_addr;

    return (const void *)(value < base ? base + value : value);
}

static int store(const struct library *library, uintptr_t slot, void *function)
{
    void *page = (void *)align_down(slot, getpagesize());
    bool sealed = slot >= library->sealed_start && slot < library->sealed_end;
    void *_Atomic *entry = (void *)slot;
    int error = 0;

    if (*entry == function)
        return 0;
    pthread_mutex_lock(&lock);
    if (sealed && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) < 0)
        error = -errno;
    else
        *entry = function;
    if (sealed)
        mprotect(page, getpagesize(), PROT_READ);
    pthread_mutex_unlock(&lock);
    return error;
}

// NOLINTEND(performance-no-int-to-ptr)

/* Every relocation that names an imported function holds its address, whatever its type. */
static int replace_in(const struct library *library, Elf64_Sxword table, Elf64_Sxword table_size,
                      const struct import *import)
{
    const Elf64_Rela *relocations = dynamic_table(library, table);
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    size_t count = dynamic_value(library, table_size) / sizeof(*relocations);
    int error = 0;

    for (size_t i = 0; i < count && !error; i++)
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, import->name) == 0)
            error =
                store(library, library->map->l_addr + relocations[i].r_offset, import->replacement);
    return error;
}

int imports_replace(const char *soname, const struct import *imports, size_t count)
{
    /* This also waits for a thread that is still loading it. */
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    struct library library = {0};

    if (!handle) {
        dlerror();
        return 0;
    }
    int error = dlinfo(handle, RTLD_DI_LINKMAP, &library.map) == 0 ? 0 : -ENOEXEC;

    if (!error)
        dl_iterate_phdr(find_sealed_pages, &library);
    for (size_t i = 0; i < count && !error; i++) {
        error = replace_in(&library, DT_JMPREL, DT_PLTRELSZ, &imports[i]);
        if (!error)
            error = replace_in(&library, DT_RELA, DT_RELASZ, &imports[i]);
    }
    dlclose(handle);
    return error;
}

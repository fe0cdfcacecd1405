/* Finds the file behind a process's shared mapping through /proc, and maps it. */
#include "memory/alias.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/macros.h"

enum {
    TRAFFIC_BEFORE_TRYING = 4 << 20,
    ALIASES_MAX = 16384, /* a quarter of the mappings that a process may have */
};

/* A line of /proc/PID/maps. */
struct area {
    uint64_t start, end, offset, inode;
    unsigned major, minor;
    char rights[5];
    const char *path;
};

static unsigned alias_count;
static sigjmp_buf *volatile escape;
static struct sigaction previous_action;

static void bus_error(UNUSED int number)
{
    if (escape)
        siglongjmp(*escape, 1);
    sigaction(SIGBUS, &previous_action, NULL); /* the access is made again, and meets that */
}

void alias_guard(void (*access)(void *argument), void *argument)
{
    static bool installed;
    sigjmp_buf here;

    if (!installed)
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = bus_error, .sa_flags = SA_NODEFER},
                  &previous_action);
    installed = true;
    if (!sigsetjmp(here, 0)) {
        escape = &here;
        access(argument);
    }
    escape = NULL;
}

static bool parse_area(char *line, struct area *area)
{
    int path_at = 0;

    line[strcspn(line, "\n")] = '\0';
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &area->start,
           &area->end, area->rights, &area->offset, &area->major, &area->minor, &area->inode,
           &path_at);
    area->path = line + path_at;
    return path_at;
}

static bool is_file_of(const struct area *area, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_ino == area->inode &&
           status->st_dev == makedev(area->major, area->minor);
}

/* Opening a device can have effects, so the file is known before it is opened, and again after. */
static int open_if_same(int folder, const char *path, const struct area *area, int mode)
{
    struct stat status;

    if (fstatat(folder, path, &status, 0) < 0 || !is_file_of(area, &status))
        return -1;
    int fd = openat(folder, path, mode | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0 || (fstat(fd, &status) == 0 && is_file_of(area, &status)))
        return fd;
    close(fd);
    return -1;
}

/* By its name if it has one, or else among the process's descriptors. */
static int open_file(pid_t pid, const struct area *area, int mode)
{
    int fd = open_if_same(AT_FDCWD, area->path, area, mode);
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *descriptors = fd < 0 ? opendir(path) : NULL;

    if (!descriptors)
        return fd;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(descriptors));)
        fd = open_if_same(dirfd(descriptors), entry->d_name, area, mode);
    closedir(descriptors);
    return fd;
}

static void map_area(struct dma_alias *alias, const struct area *area)
{
    if (area->rights[3] != 's' || area->rights[0] != 'r' ||
        (alias->writable && area->rights[1] != 'w'))
        return;
    int fd = open_file(alias->process->pid, area, alias->writable ? O_RDWR : O_RDONLY);
    struct stat status;

    if (fd < 0)
        return;
    /* A file of huge pages is mapped in those. */
    uint64_t unit =
        round_up_to_power_of_two(MAX(getpagesize(), fstat(fd, &status) ? 0 : status.st_blksize));
    uint64_t offset = area->offset + (alias->address - area->start);
    size_t before = offset - align_down(offset, unit), bytes = align_up(before + alias->size, unit);
    uint8_t *pages = mmap(NULL, bytes, PROT_READ | (alias->writable ? PROT_WRITE : 0), MAP_SHARED,
                          fd, (off_t)(offset - before));

    close(fd);
    if (pages == MAP_FAILED)
        return;
    alias->pages = pages;
    alias->pages_bytes = bytes;
    alias->address -= before;
    alias_count++;
}

static void try_mapping(struct dma_alias *alias)
{
    char path[32], *line = NULL;
    size_t capacity = 0;
    struct area area = {0};

    snprintf(path, sizeof(path), "/proc/%d/maps", alias->process->pid);
    FILE *maps = fopen(path, "re");

    if (!maps)
        return;
    while (area.end <= alias->address && getline(&line, &capacity, maps) > 0 &&
           parse_area(line, &area)) {
        if (range_contains(area.start, area.end - area.start, alias->address, alias->size))
            map_area(alias, &area);
    }
    free(line);
    fclose(maps);
}

uint8_t *alias_find(struct dma_alias *alias, uint64_t address, uint64_t length)
{
    if (alias->process->gone)
        return NULL;
    if (!alias->tried && (alias->traffic += length) >= TRAFFIC_BEFORE_TRYING) {
        alias->tried = true;
        if (alias_count < ALIASES_MAX)
            try_mapping(alias);
    }
    return alias->pages ? alias->pages + (address - alias->address) : NULL;
}

void alias_init(struct dma_alias *alias, const struct dma_mapping *mapping)
{
    *alias = (struct dma_alias){
        .process = mapping->process,
        .address = mapping->address,
        .size = mapping->size,
        .writable = mapping->writable,
    };
}

void alias_clear(struct dma_alias *alias)
{
    if (!alias->pages)
        return;
    munmap(alias->pages, alias->pages_bytes);
    alias->pages = NULL;
    alias_count--;
}

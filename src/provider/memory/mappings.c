/* Reads /proc/self/maps, a byte at a time from a small buffer. */
#include "memory/mappings.h"

#include <fcntl.h>

#include "base/macros.h"
#include "memory/kernel.h"

struct reader {
    long fd, length, at;
    char text[512];
};

struct mapping {
    struct range range;
    bool shared;
    uint64_t offset, device, inode;
};

static void open_reader(struct reader *reader)
{
    /* The process's own file is empty once its first thread has ended. */
    reader->fd =
        kernel_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    reader->length = reader->at = 0;
}

/* 0 at the end. */
static char next_byte(struct reader *reader)
{
    if (reader->at >= reader->length) {
        reader->length =
            kernel_call(SYS_read, reader->fd, (long)reader->text, sizeof(reader->text));
        reader->at = 0;
    }
    // NOLINTNEXTLINE(clang-analyzer-core.*): the system call has filled it
    return reader->length > 0 ? reader->text[reader->at++] : 0;
}

/* Takes the byte after the number too. A decimal number is misread, but stays distinct. */
static uint64_t next_hex(struct reader *reader)
{
    uint64_t value = 0;

    for (char digit; (digit = next_byte(reader)) >= '0' && digit != ':';)
        value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

/* A line is "start-end rwxs offset major:minor inode name". */
static bool next_mapping(struct reader *reader, struct mapping *mapping)
{
    char byte;

    mapping->range.start = next_hex(reader);
    mapping->range.end = next_hex(reader);
    mapping->shared = false;
    while ((byte = next_byte(reader)) > ' ')
        mapping->shared = byte == 's';
    mapping->offset = next_hex(reader);
    mapping->device = next_hex(reader) << 32;
    mapping->device |= next_hex(reader);
    mapping->inode = next_hex(reader);
    while ((byte = next_byte(reader)) && byte != '\n')
        continue;
    return byte;
}

/* mprotect() and munmap() may have cut it in pieces, each still at its offset from the address. */
struct range mappings_find_segment(uintptr_t address)
{
    struct range found = {0};
    struct mapping mapping, first = {0};
    struct reader reader;

    open_reader(&reader);
    while (next_mapping(&reader, &mapping)) {
        if (!mapping.shared || mapping.range.start != address + mapping.offset)
            continue;
        if (!found.end) {
            first = mapping;
            found = mapping.range;
        } else if (mapping.device == first.device && mapping.inode == first.inode) {
            found.end = mapping.range.end;
        }
    }
    kernel_call(SYS_close, reader.fd);
    return found;
}

bool mappings_are_shared(struct range range)
{
    struct mapping mapping;
    struct reader reader;

    open_reader(&reader);
    bool shared = reader.fd >= 0;

    while (shared && next_mapping(&reader, &mapping) && mapping.range.start < range.end)
        shared = mapping.shared || mapping.range.end <= range.start;
    kernel_call(SYS_close, reader.fd);
    return shared;
}

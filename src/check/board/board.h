/*
 * The file that all processes of one checked run map. It holds what they find, so that a crash
 * loses nothing, and what each must know of the others' queue pairs. All zeros is an empty board.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "board/rules.h"

enum {
    BOARD_MODULES = 1024,
    BOARD_FINDINGS = 8192,
    BOARD_ENDS = 65536,
    BOARD_KEYS = 16384,
    TRACE_FRAMES = 20,
    FRAME_MODULE_SHIFT = 48,
};

/* A frame is its module's index plus 1, above a return address as that file numbers it. */
struct trace {
    uint64_t frames[TRACE_FRAMES]; /* the innermost first; 0 after the last */
};

struct module {
    atomic_bool written;
    char path[PATH_MAX];
};

struct finding {
    _Atomic uint64_t count; /* 0 until the rest is written */
    uint32_t rule;
    int32_t pid;
    char program[32];
    char message[400];
    struct trace traces[2];
};

/* What a queue pair tells its peer. Its place is at or soon after its number modulo BOARD_ENDS. */
struct end {
    _Atomic uint64_t owner; /* 0, or the pid above the number, once it can receive */
    uint32_t peer;
    uint8_t gid[16], peer_gid[16];
    uint32_t mtu, receive_psn, read_resources;
    bool counts_receives; /* it has no SRQ */
    bool notes_writes;    /* all that it writes is in `written` */
    bool peer_was_known;  /* the same of a peer that has gone, which set this as it went */
    struct trace connected;
    _Alignas(64) _Atomic uint64_t receives; /* ever posted */
};

/* The addresses that peers have written with the keys that share this place. */
struct written {
    _Atomic uint64_t inverted_start, end;
};

struct board {
    atomic_uint processes; /* that have opened a device */
    atomic_uint module_count, finding_count;
    _Atomic uint64_t unrecorded[RULES]; /* findings for which there was no room */
    struct module modules[BOARD_MODULES];
    struct finding findings[BOARD_FINDINGS];
    struct end ends[BOARD_ENDS];
    struct written written[BOARD_KEYS];
};

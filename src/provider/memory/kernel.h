/*
 * System calls for code that runs inside the C library's own. They pass no hook, ours or a
 * sanitizer's, leave errno alone, and return a failure as a negative errno.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline long kernel_call_with(long number, const long arguments[6])
{
#ifdef __x86_64__
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
#else
    int saved = errno;
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);

    result = result == -1 ? -errno : result;
    errno = saved;
    return result;
#endif
}

#define kernel_call(number, ...) kernel_call_with(number, (const long[6]){__VA_ARGS__})

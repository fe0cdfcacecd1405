/*
 * Runs a program as a strict container would.
 * Usage: forbid userfaultfd|membarrier|writable-code PROGRAM [ARGUMENT...]
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct rule {
    const char *name;
    unsigned call, bits; /* that its third argument has */
} rules[] = {
    {"userfaultfd", SYS_userfaultfd, 0},
    {"membarrier", SYS_membarrier, 0},
    {"writable-code", SYS_mprotect, PROT_WRITE | PROT_EXEC},
    {0},
};

int main(int argc, char **argv)
{
    const struct rule *rule = rules;

    while (argc > 2 && rule->name && strcmp(rule->name, argv[1]) != 0)
        rule++;
    if (argc <= 2 || !rule->name) {
        fputs("usage: forbid userfaultfd|membarrier|writable-code PROGRAM...\n", stderr);
        return 2;
    }
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, rule->bits),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, rule->bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}

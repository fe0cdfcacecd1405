/*
 * Replaces the instruction before each `syscall` in a few of the C library's functions by a jump.
 *
 * Standing in front of their names would miss free(), and would draw the hooks of UCX, libfabric
 * and Open MPI onto our functions, so that they missed it too. Those three overwrite the start of
 * the same functions, and then go through syscall(), which we hook as well. So either may be first.
 * Only for brk() does UCX have a `syscall` of its own.
 */
#include "memory/libc_hooks.h"

#ifdef __x86_64__

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "memory/calls.h"

#define EACH_CALL(X)                                                                               \
    X(mmap) X(munmap) X(mremap) X(brk) X(madvise) X(shmat) X(shmdt) X(remap_file_pages)

enum {
    PAGE_BYTES = 4096,
    JUMP = 0xe9,
    JUMP_BYTES = 5,
    JUMP_REACH = 1 << 30,
    STUB_STEP = 16 << 20,
};

#define TEXT(value) #value
#define NUMBER(value) TEXT(value)
#define IS_HOOKED(name) "cmp $" NUMBER(SYS_##name) ", %eax; je 1f\n"
#define PUSH(name) "push %" #name "; .cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" #name "; .cfi_adjust_cfa_offset -8\n"

/*
 * Stands for the `syscall` at %rcx, and like it changes only %rax, %rcx and %r11 of the general
 * registers. Any other call goes back to that instruction.
 */
// clang-format off
__asm__(".pushsection .text; .type libc_hook, @function\n"
        "libc_hook: .cfi_startproc; .cfi_def_cfa %rsp, 0; .cfi_register %rip, %rcx\n"
        "endbr64\n"
        "cmp $" NUMBER(SYS_futex) ", %eax; je 2f\n" /* by far the commonest */
        EACH_CALL(IS_HOOKED)
        "2: notrack jmp *%rcx\n"
        "1: add $2, %rcx\n"
        "sub $128, %rsp; .cfi_adjust_cfa_offset 128\n" /* the caller's red zone */
        PUSH(rcx) ".cfi_rel_offset %rip, 0\n"
        PUSH(r9) PUSH(r8) PUSH(r10) PUSH(rdx) PUSH(rsi) PUSH(rdi)
        PUSH(rbp) ".cfi_rel_offset %rbp, 0\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "and $-16, %rsp\n"
        "mov %rax, %rdi; lea 8(%rbp), %rsi; call calls_make\n"
        "mov %rbp, %rsp; .cfi_def_cfa_register %rsp\n"
        POP(rbp) ".cfi_restore %rbp\n"
        POP(rdi) POP(rsi) POP(rdx) POP(r10) POP(r8) POP(r9)
        POP(rcx) ".cfi_register %rip, %rcx\n"
        "lea 128(%rsp), %rsp; .cfi_adjust_cfa_offset -128\n"
        "notrack jmp *%rcx\n"
        ".cfi_endproc; .size libc_hook, . - libc_hook; .popsection");
// clang-format on

extern const char libc_hook[] __attribute__((visibility("hidden")));

/* Ours is too far for one jump, so each place has one of these, near the library. */
struct __attribute__((packed)) stub {
    uint8_t displaced[JUMP_BYTES];
    uint8_t load_rcx[2];
    const void *place;
    uint8_t load_r11[2];
    const void *hook;
    uint8_t jump_r11[3];
};

#define FUNCTION(call) {.name = #call, .before = {0xb8, SYS_##call}}, /* mov $number, %eax */

static struct function {
    const char *library; /* NULL for the C library, which alone has to be there */
    const char *name;
    uint8_t before[JUMP_BYTES]; /* the instruction that we expect before `syscall` */
    uint8_t *_Atomic code;
    _Atomic size_t size;
    bool hooked;
} functions[] = {
    {.name = "syscall", .before = {0x4c, 0x8b, 0x4c, 0x24, 0x08}}, /* mov 8(%rsp), %r9 */
    {.library = "libucm.so.0", .name = "ucm_brk_syscall", .before = {0xb8, SYS_brk}},
    EACH_CALL(FUNCTION)};

static struct stub *stubs;
static size_t stub_count;

static void look_up(struct function *function)
{
    /* It is never closed, so the code stays. */
    void *library =
        dlopen(function->library ? function->library : LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    void *code = library ? dlsym(library, function->name) : NULL;
    const Elf64_Sym *symbol = NULL;
    Dl_info unused;

    if (code && dladdr1(code, &unused, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        function->code = code;
        function->size = symbol->st_size;
    } else {
        dlerror();
    }
}

static int count_loads(struct dl_phdr_info *object, size_t size UNUSED, void *loads)
{
    *(uint64_t *)loads = object->dlpi_adds;
    return 1;
}

void libc_hooks_prepare(void)
{
    static _Atomic uint64_t seen;
    uint64_t loads = 0;

    dl_iterate_phdr(count_loads, &loads);
    for (size_t i = 0; loads != seen && i < ARRAY_SIZE(functions); i++) {
        if (!functions[i].size)
            look_up(&functions[i]);
    }
    seen = loads;
}

// NOLINTBEGIN(performance-no-int-to-ptr): pages are found by arithmetic

static bool protect(const void *code, size_t length, int protection)
{
    uintptr_t start = align_down((uintptr_t)code, PAGE_BYTES);

    return mprotect((void *)start, (uintptr_t)code + length - start, protection) == 0;
}

static bool is_near(const void *page, uintptr_t near)
{
    return (uintptr_t)page - (near - JUMP_REACH) < 2UL * JUMP_REACH;
}

/* The place that the kernel would choose is tried first, and is nearly always near enough. */
static struct stub *map_stubs(uintptr_t near)
{
    for (uintptr_t distance = 0; distance < JUMP_REACH; distance += STUB_STEP) {
        void *page = mmap(distance ? (void *)(near - distance) : NULL, PAGE_BYTES,
                          PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (page == MAP_FAILED)
            break;
        if (is_near(page, near))
            return page;
        munmap(page, PAGE_BYTES);
    }
    return NULL;
}

// NOLINTEND(performance-no-int-to-ptr)

/* Valgrind runs its own translation of the code. It knows this sequence, which does nothing. */
static void tell_valgrind(const void *code, size_t length)
{
    const uintptr_t discard_translations[6] = {0x1002, (uintptr_t)code, length};
    long answer = 0;

    __asm__ volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi\n"
                     "xchg %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(discard_translations)
                     : "memory");
}

static const struct stub *add_stub(const uint8_t *place)
{
    if (!stubs || !is_near(stubs, (uintptr_t)place) || stub_count == PAGE_BYTES / sizeof(*stubs)) {
        stubs = map_stubs((uintptr_t)place);
        stub_count = 0;
    }
    if (!stubs || !protect(stubs, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC))
        return NULL;
    struct stub *stub = &stubs[stub_count++];

    *stub = (struct stub){{0}, {0x48, 0xb9}, place, {0x49, 0xbb}, libc_hook, {0x41, 0xff, 0xe3}};
    memcpy(stub->displaced, place - JUMP_BYTES, JUMP_BYTES);
    protect(stubs, PAGE_BYTES, PROT_READ | PROT_EXEC);
    return stub;
}

/* One instruction gives way to one of its size, in one store: other threads may be running it. */
static bool divert(uint8_t *place)
{
    const struct stub *stub = add_stub(place);
    uint8_t *start = place - JUMP_BYTES;
    int32_t distance = (int32_t)((uintptr_t)stub - (uintptr_t)place);
    uint64_t word;

    if (!stub || !protect(start, sizeof(word), PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    memcpy(&word, start, sizeof(word));
    word = (word & UINT64_MAX << 8 * JUMP_BYTES) | (uint64_t)(uint32_t)distance << 8 | JUMP;
    __asm__ volatile("mov %0, (%1)" : : "r"(word), "r"(start) : "memory");
    protect(start, sizeof(word), PROT_READ | PROT_EXEC);
    tell_valgrind(start, sizeof(word));
    return true;
}

/* Whether it begins with another library's jump: direct, through memory, or by %rax or %r11. */
static bool is_overwritten(const uint8_t *code)
{
    code += memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; /* endbr64 */
    return code[0] == JUMP || !memcmp(code, "\xff\x25", 2) || !memcmp(code, "\x48\xb8", 2) ||
           !memcmp(code, "\x49\xbb", 2);
}

static bool hook(const struct function *function)
{
    bool found = false;

    for (size_t at = JUMP_BYTES; at + 2 <= function->size; at++) {
        uint8_t *place = function->code + at;

        if (place[0] != 0x0f || place[1] != 0x05)
            continue;
        if (memcmp(place - JUMP_BYTES, function->before, JUMP_BYTES) != 0 || !divert(place))
            return false;
        found = true;
    }
    return found;
}

/* An overwritten function is tried each time, since libfabric puts its start back as it ends. */
bool libc_hooks_install(void)
{
    static bool refused;

    for (size_t i = 0; i < ARRAY_SIZE(functions) && !refused; i++) {
        struct function *function = &functions[i];

        function->hooked = function->hooked || hook(function);
        refused = !function->hooked && !function->library &&
                  !(i && function->size && is_overwritten(function->code));
    }
    return !refused;
}

#else

void libc_hooks_prepare(void)
{
}

bool libc_hooks_install(void)
{
    return false;
}

#endif

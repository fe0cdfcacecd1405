/* Surviving a fault inside a guarded access, and no other. */
#include "base/guard.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/test.h"

static char *page;
static size_t size;
static int file;
static volatile sig_atomic_t unguarded;

/* A fault outside a guard is counted and mended. */
static void handle(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    guard_escape(context);
    unguarded++;
    mprotect(page, size, PROT_READ | PROT_WRITE);
}

static void start(void)
{
    const struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO};

    size = (size_t)getpagesize();
    file = memfd_create("guarded", 0);
    ck_assert_int_eq(ftruncate(file, (off_t)size), 0);
    page = mmap(NULL, size, PROT_NONE, MAP_SHARED, file, 0);
    ck_assert_ptr_ne(page, MAP_FAILED);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
}

TEST_FIXTURE(start, NULL);

static void touch(void *byte)
{
    *(volatile char *)byte = 1;
}

TEST(a_guarded_access_fails_for_as_long_as_its_page_is_protected_or_cut_off)
{
    ck_assert(!guard_call(touch, page));
    ck_assert(!guard_call(touch, page));
    ck_assert_int_eq(mprotect(page, size, PROT_READ | PROT_WRITE), 0);
    ck_assert(guard_call(touch, page));
    ck_assert_int_eq(*page, 1);
    ck_assert_int_eq(ftruncate(file, 0), 0);
    ck_assert(!guard_call(touch, page));
    ck_assert_int_eq(unguarded, 0);
}

TEST(an_escape_leaves_the_signal_mask_as_the_access_had_it)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    ck_assert(!guard_call(touch, page));
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    ck_assert(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGSEGV));
}

TEST(an_escape_leaves_the_rounding_mode_as_the_access_had_it)
{
    volatile double tiny = 1e-30;

    fesetround(FE_UPWARD);
    ck_assert(!guard_call(touch, page));
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    ck_assert(1 + tiny > 1);
}

TEST_WITH(a_guard_ends_with_its_access_however_that_ended, 2, TEST_DEFAULT_SECONDS)
{
    char sound;

    ck_assert_int_eq(guard_call(touch, _i ? &sound : page), _i);
    touch(page);
    ck_assert_int_eq(unguarded, 1);
}

static void *touch_in_thread(void *byte)
{
    touch(byte);
    return NULL;
}

static void wait_for_a_thread_to_touch(void *byte)
{
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, touch_in_thread, byte), 0);
    pthread_join(thread, NULL);
}

TEST(a_guard_does_not_catch_another_threads_fault)
{
    ck_assert(guard_call(wait_for_a_thread_to_touch, page));
    ck_assert_int_eq(unguarded, 1);
}

/* A transfer's fault is a completion, and the program's own faults stay its own. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "victim.h"

TEST_FIXTURE(NULL, destroy_all);

static const int signals[] = {SIGSEGV, SIGBUS};
static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                                             IBV_WR_ATOMIC_FETCH_AND_ADD};

static void fail_one_transfer(enum ibv_wr_opcode opcode, bool remote, enum loss loss)
{
    struct end *end = remote ? &there : &here, whole = *end;
    bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
    struct ibv_wc wc;

    here.qp = there.qp = NULL;
    connect_ends(IBV_QPT_RC);
    assert_connection_works(); /* so that nothing is mapped into the hole */
    lose_memory(end, loss);
    if (atomic)
        end->memory += 2 * PAGE;
    else
        receive(1, 4 * PAGE);
    perform(work(opcode, 1, atomic ? 8 : 4 * PAGE), !remote ? IBV_WC_LOC_PROT_ERR
                                                    : opcode == IBV_WR_SEND
                                                        ? IBV_WC_REM_OP_ERR
                                                        : IBV_WC_REM_ACCESS_ERR);
    assert_done(destroy(here.qp) || destroy(there.qp));
    while (ibv_poll_cq(there.recv_cq, 1, &wc) > 0)
        continue;
    *end = whole;
}

static void fail_every_transfer(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(opcodes) - !extended; i++) {
        for (int trial = 0; trial < 2 * LOSSES; trial++)
            fail_one_transfer(opcodes[i], trial % 2, trial / 2);
    }
}

static void fault(int signal)
{
    int file = memfd_create("empty", MFD_CLOEXEC);

    *(volatile char *)mmap(NULL, PAGE, signal == SIGBUS ? PROT_WRITE : PROT_NONE, MAP_SHARED, file,
                           0) = 1;
}

static sigjmp_buf recovery;
static char alternate_stack[64 << 10];
static volatile struct {
    int count, signal;
    bool on_alternate_stack, masked, has_address;
} caught;

static void catch_plainly(int signal)
{
    sigset_t mask;

    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    caught.count++;
    caught.signal = signal;
    caught.masked = sigismember(&mask, SIGUSR1);
    caught.on_alternate_stack =
        (uintptr_t)&mask - (uintptr_t)alternate_stack < sizeof(alternate_stack);
    siglongjmp(recovery, 1);
}

static void catch_with_info(int signal, siginfo_t *info, void *context UNUSED)
{
    caught.has_address = info->si_addr && info->si_signo == signal;
    catch_plainly(signal);
}

static void catch_own_fault(int signal)
{
    int before = caught.count;

    if (!sigsetjmp(recovery, 1))
        fault(signal);
    ck_assert_int_eq(caught.count, before + 1);
    ck_assert_int_eq(caught.signal, signal);
}

static void install(int flags)
{
    struct sigaction action = {.sa_sigaction = catch_with_info, .sa_flags = SA_SIGINFO | flags};

    sigaddset(&action.sa_mask, SIGUSR1);
    assert_done(sigaltstack(
        &(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof(alternate_stack)}, NULL));
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        assert_done(sigaction(signals[i], &action, NULL));
}

static void assert_installed(int signal, sighandler_t handler)
{
    struct sigaction action;

    assert_done(sigaction(signal, NULL, &action));
    ck_assert(action.sa_handler == handler);
}

static const struct {
    bool before_opening;
    int flags;
} handlers[] = {
    {true, 0}, {false, 0}, {true, SA_ONSTACK | SA_RESETHAND}, {false, SA_ONSTACK | SA_RESETHAND}};

TEST_EACH(a_handler_gets_the_programs_faults_as_it_asked_and_none_of_ours, handlers)
{
    const struct sigaction own = {.sa_sigaction = catch_with_info};
    int flags = handlers[_i].flags;

    if (handlers[_i].before_opening)
        install(flags);
    connect_rc();
    if (!handlers[_i].before_opening)
        install(flags);
    fail_every_transfer();
    ck_assert_int_eq(caught.count, 0);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        assert_installed(signals[i], own.sa_handler);
        catch_own_fault(signals[i]);
        ck_assert(caught.masked && caught.has_address);
        ck_assert_int_eq(caught.on_alternate_stack, !!(flags & SA_ONSTACK));
        assert_installed(signals[i], flags & SA_RESETHAND ? SIG_DFL : own.sa_handler);
    }
    fail_every_transfer();
    ck_assert_int_eq(caught.count, ARRAY_SIZE(signals));
}

TEST(a_handler_that_is_set_after_the_registration_gets_none_of_ours)
{
    connect_rc();
    lose_memory(&here, PROTECTED);
    ck_assert(signal(SIGSEGV, SIG_IGN) == SIG_DFL);
    ck_assert(sysv_signal(SIGSEGV, catch_plainly) == SIG_IGN);
    perform(work(IBV_WR_RDMA_WRITE, 1, 4 * PAGE), IBV_WC_LOC_PROT_ERR);
    catch_own_fault(SIGSEGV);
    ck_assert_int_eq(caught.count, 1);
    assert_installed(SIGSEGV, SIG_DFL);
}

TEST(a_handler_may_be_changed_any_number_of_times)
{
    const int flags[] = {SA_ONSTACK, SA_RESTART, SA_NODEFER, SA_RESETHAND};
    struct sigaction last = {.sa_handler = SIG_DFL}, old;

    connect_rc();
    for (int round = 0; round < 200; round++) {
        struct sigaction next = {.sa_handler = rng_below(&rng, 2) ? catch_plainly : SIG_IGN};

        for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
            next.sa_flags |= rng_below(&rng, 2) ? flags[i] : 0;
        assert_done(sigaction(SIGSEGV, &next, &old));
        ck_assert(old.sa_handler == last.sa_handler);
        ck_assert(!round || old.sa_flags == last.sa_flags);
        last = next;
    }
}

static void *block_all_and_fail(void *unused)
{
    sigset_t all;

    sigfillset(&all);
    for (int round = 0; round < 2; round++) {
        assert_done(round ? sigprocmask(SIG_SETMASK, &all, NULL)
                          : pthread_sigmask(SIG_BLOCK, &all, NULL));
        fail_every_transfer();
    }
    return unused;
}

TEST(a_thread_that_blocks_every_signal_gets_completions)
{
    pthread_t thread;

    connect_rc();
    assert_done(pthread_create(&thread, NULL, block_all_and_fail, NULL));
    assert_done(pthread_join(thread, NULL));
}

TEST(closing_and_opening_the_device_changes_neither_kind_of_fault)
{
    connect_rc();
    destroy_all();
    install(0);
    catch_own_fault(SIGSEGV);
    connect_rc();
    fail_every_transfer();
    destroy_all();
    catch_own_fault(SIGBUS);
    ck_assert_int_eq(caught.count, 2);
}

static void crash(void)
{
    fault(SIGSEGV);
}

static void read_past_a_files_end(void)
{
    fault(SIGBUS);
}

static void be_sent_the_signal(void)
{
    kill(getpid(), SIGSEGV);
    stay_idle();
}

static void crash_while_ignoring(void)
{
    signal(SIGSEGV, SIG_IGN);
    crash();
}

static void crash_after_a_handlers_one_turn(void)
{
    install(SA_RESETHAND);
    catch_own_fault(SIGSEGV);
    crash();
}

static void crash_after_closing(void)
{
    destroy_all();
    crash();
}

static const struct {
    void (*act)(void);
    int signal;
} crashes[] = {
    {crash, SIGSEGV},
    {read_past_a_files_end, SIGBUS},
    {be_sent_the_signal, SIGSEGV},
    {crash_while_ignoring, SIGSEGV},
    {crash_after_a_handlers_one_turn, SIGSEGV},
    {crash_after_closing, SIGSEGV},
};

TEST_EACH(a_real_crash_still_kills, crashes)
{
    pid_t child = check_fork();
    int status;

    if (!child) {
        assert_done(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
        connect_rc();
        fail_one_transfer(IBV_WR_SEND, false, PROTECTED);
        crashes[_i].act();
        _exit(0);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status));
    ck_assert_int_eq(WTERMSIG(status), crashes[_i].signal);
}

/* Contexts: doorbell slots with their sleep and wake, and programs' own memory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "base/clock.h"
#include "extension/vfio_user.h"
#include "support/test.h"

enum {
    CONTEXT = 7,
    IOVA = 0x5000,
    READ_WRITE = VFIO_USER_DMA_READABLE | VFIO_USER_DMA_WRITABLE,
};

static struct descriptors fds;
static struct ext_doorbell_slots *slots;
static struct ext_attach_context request;
static struct wq sq;
static char text[] = "before";

static void start(void)
{
    rig_start();
    fds = (struct descriptors){{rig_sealed_file(sizeof(*slots)), eventfd(0, 0)}, 2};
    slots = mmap(NULL, sizeof(*slots), PROT_READ | PROT_WRITE, MAP_SHARED, fds.fd[0], 0);
    request = (struct ext_attach_context){CONTEXT, rig_allocate_doorbell(), 0, EXT_MEMORY_NONE, 0};
    sq.queue = (struct queue){.type = MANA_QUEUE_SQ, .doorbell_page = request.doorbell_page};
    MUST(wq_open(&sq, rig.function->queues) == 0);
}

static void stop(void)
{
    queues_remove(rig.function->queues, &sq.queue);
    rig_stop();
}

TEST_FIXTURE(start, stop);

static int attach(void)
{
    return rig_send(EXT_VFIO_USER_ATTACH_CONTEXT, &request, sizeof(request), &fds);
}

static int attach_process(enum ext_memory_route route, pid_t pid)
{
    request.route = route;
    request.pid = (uint32_t)pid;
    fds.count = 3;
    fds.fd[2] = route == EXT_MEMORY_PID ? (int)syscall(SYS_pidfd_open, pid, 0)
                                        : open("/proc/self/mem", O_RDWR);
    return attach();
}

static int detach(void)
{
    return rig_send(EXT_VFIO_USER_DETACH_CONTEXT, &(struct ext_detach_context){CONTEXT, 0}, 8,
                    NULL);
}

static int map_text(uint32_t flags)
{
    const struct ext_map_context map = {CONTEXT, flags, (uintptr_t)text, IOVA, sizeof(text)};

    return rig_send(EXT_VFIO_USER_MAP_CONTEXT, &map, sizeof(map), NULL);
}

static bool ring(uint32_t position, bool urgent)
{
    return ext_doorbell_ring(slots, ext_doorbell_slot(EXT_DOORBELL_SQ, 5000),
                             mana_doorbell_wq(sq.queue.id, position), urgent);
}

static void let_it_sleep(void)
{
    while (!slots->asleep)
        loop_turn(rig.loop, clock_now_ns() + NS_PER_MS);
}

TEST(an_adapter_that_is_awake_finds_the_latest_doorbell_with_no_wake)
{
    ck_assert_int_eq(attach(), 0);
    ck_assert(!ring(32, true));
    ck_assert(!ring(64, true));
    rig_settle();
    ck_assert_uint_eq(sq.producer, 64);
}

TEST(only_the_first_doorbell_wakes_a_sleeping_adapter_each_time_it_sleeps)
{
    ck_assert_int_eq(attach(), 0);
    for (uint32_t position = 64; position < 256; position += 64) {
        let_it_sleep();
        ck_assert(ring(position - 32, true));
        ck_assert(!ring(position, true));
        eventfd_write(fds.fd[1], 1);
        rig_settle();
        ck_assert_uint_eq(sq.producer, position);
    }
}

TEST(a_receive_wakes_it_only_while_somebody_waits_for_one)
{
    ck_assert_int_eq(attach(), 0);
    let_it_sleep();
    ck_assert(!ring(32, false));
    doorbells_want_receives(rig.function->doorbells, request.doorbell_page, true);
    doorbells_want_receives(rig.function->doorbells, request.doorbell_page, true);
    doorbells_want_receives(rig.function->doorbells, request.doorbell_page, false);
    ck_assert(ring(64, false));
    doorbells_want_receives(rig.function->doorbells, request.doorbell_page, false);
    ck_assert(!slots->wants_receives);
}

TEST(a_busy_adapter_stops_polling_a_quiet_context)
{
    ck_assert_int_eq(attach(), 0);
    for (int turn = 0; turn < 100000 && !slots->asleep; turn++)
        loop_turn(rig.loop, 0);
    ck_assert(slots->asleep);
}

TEST(slots_ring_only_the_queues_of_their_own_page)
{
    request.doorbell_page = rig_allocate_doorbell();
    ck_assert_int_eq(attach(), 0);
    ring(32, true);
    rig_settle();
    ck_assert_uint_eq(slots->root, 0);
    ck_assert_uint_eq(sq.producer, 0);
}

TEST(random_bytes_in_the_slots_ring_nothing_and_stop_nothing)
{
    ck_assert_int_eq(attach(), 0);
    rng_fill(&(struct rng){test_seed()}, slots, sizeof(*slots));
    queues_remove(rig.function->queues, &sq.queue);
    ck_assert_uint_eq(rig_bare_call(MANA_CMD_LIST_DEVICES, MANA_DEVICE_NONE), 0);
    ck_assert_uint_eq(slots->root, 0);
}

TEST(slots_that_could_shrink_or_do_not_fit_are_refused)
{
    request.slots_offset = MANA_PAGE_SIZE;
    ck_assert_int_eq(attach(), -EINVAL);
    request.slots_offset = 0;
    fds.fd[0] = rig.memory_fd;
    ck_assert_int_eq(attach(), -EPERM);
}

TEST(a_context_needs_its_own_id_and_page_and_all_its_descriptors)
{
    ck_assert_int_eq(attach(), 0);
    request.context++;
    ck_assert_int_eq(attach(), -EEXIST);
    request.context--;
    request.doorbell_page = DOORBELL_PAGES;
    ck_assert_int_eq(attach(), -EINVAL);
    request.doorbell_page = rig_allocate_doorbell();
    ck_assert_int_eq(attach(), -EEXIST);
    request.route = EXT_MEMORY_DESCRIPTOR;
    ck_assert_int_eq(attach(), -EINVAL);
    ck_assert_int_eq(map_text(READ_WRITE), -EINVAL);
    ck_assert_int_eq(detach(), 0);
    ck_assert_int_eq(detach(), -ENOENT);
    ck_assert_int_eq(map_text(READ_WRITE), -ENOENT);
}

static const enum ext_memory_route routes[] = {EXT_MEMORY_PID, EXT_MEMORY_DESCRIPTOR};

TEST_EACH(a_programs_memory_is_reached_to_the_byte_until_it_detaches, routes)
{
    struct dma_space *space = &rig.function->space;

    ck_assert_int_eq(attach_process(routes[_i], getpid()), 0);
    ck_assert_int_eq(map_text(8), -EINVAL);
    ck_assert_int_eq(map_text(READ_WRITE), 0);
    ck_assert_int_eq(map_text(READ_WRITE), -EEXIST);
    ck_assert_int_eq(dma_space_write(space, IOVA, "behind", sizeof(text)), 0);
    ck_assert_str_eq(text, "behind");
    ck_assert_int_eq(dma_space_write(space, IOVA + sizeof(text), "x", 1), -EFAULT);
    ck_assert_int_eq(detach(), 0);
    ck_assert_ptr_null(dma_space_find(space, IOVA));
}

TEST(a_pid_is_not_used_once_its_process_has_gone)
{
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    ck_assert_int_eq(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    ck_assert_int_eq(attach_process(EXT_MEMORY_PID, child), 0);
    ck_assert_int_eq(map_text(READ_WRITE), 0);
    ck_assert(dma_space_find(&rig.function->space, IOVA)->process->gone);
}

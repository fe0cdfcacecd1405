/* Contexts: attaching one, what it is given, and its end. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "adapter/support/rig.h"
#include "base/sealed_file.h"
#include "extension/vfio_user.h"
#include "rdma/device.h"
#include "support/test.h"

enum {
    CONTEXT = 7,
    USER = 1000,
};

static struct rig_context context;
static uint32_t page;

static void start(void)
{
    rig_start();
    page = rig_allocate_doorbell();
    MUST(rig_attach(&context, CONTEXT, page, USER) == 0);
}

static void stop(void)
{
    rig_close_context(&context);
    rig_stop();
}

TEST_FIXTURE(start, stop);

static int detach(void)
{
    return rig_send(EXT_VFIO_USER_DETACH_CONTEXT, &(struct ext_detach_context){CONTEXT, 0}, 8,
                    NULL);
}

static bool is_listed(void)
{
    return directory_has_engine(rig.function->rdma.fabric.directory, context.engine);
}

TEST(a_context_needs_its_own_id_and_page)
{
    uint32_t free_page = rig_allocate_doorbell();
    struct rig_context other;

    ck_assert_int_eq(rig_attach(&other, CONTEXT + 1, page, USER), -EEXIST);
    ck_assert_int_eq(rig_attach(&other, CONTEXT + 1, DOORBELL_DRIVER_PAGE, USER), -EEXIST);
    ck_assert_int_eq(rig_attach(&other, CONTEXT + 1, DOORBELL_PAGES, USER), -EINVAL);
    ck_assert_int_eq(rig_attach(&other, 0, free_page, USER), -EINVAL);
    ck_assert_int_eq(rig_attach(&other, CONTEXT, free_page, USER), -EEXIST);
    ck_assert(is_listed());
    ck_assert_int_eq(rig_attach(&other, CONTEXT + 1, free_page, USER), 0);
    rig_close_context(&other);
}

TEST(a_context_needs_one_socket)
{
    const struct ext_attach_context request = {.context = CONTEXT + 1,
                                               .doorbell_page = rig_allocate_doorbell()};

    ck_assert_int_eq(rig_send(EXT_VFIO_USER_ATTACH_CONTEXT, &request, sizeof(request), NULL),
                     -EINVAL);
    ck_assert_int_eq(rig_send(EXT_VFIO_USER_ATTACH_CONTEXT, &request, sizeof(request),
                              &(struct descriptors){{rig.memory_fd}, 1}),
                     -ENOTSOCK);
}

TEST(a_context_can_read_the_directory_and_not_write_it)
{
    struct directory *directory = sealed_file_map(context.directory_fd, sizeof(*directory), false);

    ck_assert_ptr_nonnull(directory);
    ck_assert(directory_has_engine(directory, context.engine));
    ck_assert_int_lt(mprotect(directory, MANA_PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
    ck_assert_int_lt(pwrite(context.directory_fd, "x", 1, 0), 0);
    munmap(directory, sizeof(*directory));
}

TEST(a_detached_context_is_hung_up_on_and_its_id_is_not_given_again)
{
    struct rig_context next;

    ck_assert_int_eq(detach(), 0);
    ck_assert_int_eq(detach(), -ENOENT);
    ck_assert_int_eq(read(context.socket, &(char){0}, 1), 0);
    ck_assert_int_eq(rig_attach(&next, CONTEXT, page, USER), 0);
    ck_assert(!is_listed());
    rig_close_context(&next);
}

TEST(a_context_outlasts_a_reset_but_not_its_session)
{
    function_reset(rig.function);
    ck_assert(is_listed());
    session_close(rig.session);
    rig.session = NULL;
    ck_assert(!is_listed());
}

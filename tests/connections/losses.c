/* What a program sees when its peer, its child or its device goes. */
#include "fixture.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

TEST_FIXTURE(open_channels, close_channels);

static void assert_succeeds(pid_t child)
{
    int status;

    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

/* The child has to open the device anew, since librdmacm had it open in the parent. */
TEST(the_peer_of_a_killed_program_gets_a_disconnect)
{
    start_listener(RDMA_PS_TCP, 1);
    client = routed_id(RDMA_PS_TCP, port_of(listener));
    pid_t child = fork();

    if (!child) {
        client_channel = rdma_create_event_channel();
        client = routed_id(RDMA_PS_TCP, port_of(listener));
        add_qp(client);
        assert_ok(rdma_connect(client, NULL));
        expect(client_channel, RDMA_CM_EVENT_ESTABLISHED);
        pause();
    }
    server = expect(server_channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    add_qp(server);
    assert_ok(rdma_accept(server, NULL));
    expect(server_channel, RDMA_CM_EVENT_ESTABLISHED);
    assert_ok(kill(child, SIGKILL));
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(a_child_that_cleans_up_leaves_its_parents_connection)
{
    connect_pair();
    pid_t child = fork();

    if (!child) {
        close_channels();
        _exit(0);
    }
    assert_succeeds(child);
    assert_carries(client, server);
    assert_ok(rdma_disconnect(client));
    expect(server_channel, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(a_reset_removes_the_device_and_a_wildcard_listener_stays)
{
    connect_pair();
    char *reset[] = {"rnicctl", "dev", "reset", client->verbs->device->name, NULL};
    pid_t child;

    ck_assert_int_eq(posix_spawnp(&child, reset[0], NULL, NULL, reset, environ), 0);
    assert_succeeds(child);
    ck_assert_ptr_eq(expect(client_channel, RDMA_CM_EVENT_DEVICE_REMOVAL).id, client);
    ck_assert_ptr_eq(expect(server_channel, RDMA_CM_EVENT_DEVICE_REMOVAL).id, server);
    assert_fails(rdma_listen(client, 1), ENODEV);
    destroy(&client);
    destroy(&server);
    request(NULL);
    establish(NULL);
    assert_carries(client, server);
}

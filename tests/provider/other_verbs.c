/* Plays a system libibverbs that has one kernel device, on a machine that has none. */
#include <infiniband/verbs.h>
#include <stdio.h>

static struct ibv_device other = {.name = "other0"};
static struct ibv_device *others[] = {&other, NULL};

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    *num_devices = 1;
    return others;
}

void ibv_free_device_list(struct ibv_device **list)
{
    puts(list == others ? "the other list is freed" : "a wrong list is freed");
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    static struct ibv_context context;

    context.device = device;
    return &context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    device_attr->phys_port_cnt = 7;
    return context->device != &other;
}

int ibv_close_device(struct ibv_context *context)
{
    return context->device != &other;
}

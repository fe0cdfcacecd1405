/* Exports one device list that holds our devices and then the kernel's. */
#include <stdlib.h>

#include "cm/hook.h"
#include "loader/front.h"

struct merged_list {
    struct ibv_device **system_list; /* holds the system library's references to its devices */
    struct ibv_device *devices[];
};

EXPORT(void, ibv_free_device_list, 1.1, (struct ibv_device * *devices))
{
    if (!devices)
        return;
    struct merged_list *list = container_of(devices, struct merged_list, devices);

    if (list->system_list)
        SYSTEM(ibv_free_device_list, 1.1)(list->system_list);
    free(list);
}

static struct ibv_device **list_system_devices(int *count)
{
    __typeof__(&ibv_get_device_list) list =
        SYSTEM_AS(ibv_get_device_list, "ibv_get_device_list", "IBVERBS_1.1");

    system_is_searching = true;
    struct ibv_device **devices = list ? list(count) : NULL;

    system_is_searching = false;
    return devices;
}

EXPORT(struct ibv_device **, ibv_get_device_list, 1.1, (int *count))
{
    struct ibv_device *ours[DEVICES_MAX];
    int listed = device_list(ours);
    size_t our_count = (size_t)MAX(listed, 0);
    int system_count = 0;
    /* With no RDMA in the kernel this fails, which is only an empty list. */
    struct ibv_device **system_list = list_system_devices(&system_count);
    size_t total = our_count + (system_list ? (size_t)system_count : 0);
    /* An empty list would hide that something ran out. */
    int error = total ? 0 : listed;
    struct merged_list *list =
        error ? NULL : calloc(1, sizeof(*list) + (total + 1) * sizeof(void *));

    if (!list) {
        if (system_list)
            SYSTEM(ibv_free_device_list, 1.1)(system_list);
        errno = error ? -error : ENOMEM;
        return NULL;
    }
    if (our_count)
        cm_hook_install();
    list->system_list = system_list;
    for (size_t i = 0; i < total; i++)
        list->devices[i] = i < our_count ? ours[i] : system_list[i - our_count];
    if (count)
        *count = (int)total;
    return list->devices;
}

/* Our devices need no preparation for fork(), so only the kernel's can change the answer. */
EXPORT(enum ibv_fork_status, ibv_is_fork_initialized, 1.13, (void))
{
    int count = 0;
    struct ibv_device **system_list = list_system_devices(&count);

    if (system_list)
        SYSTEM(ibv_free_device_list, 1.1)(system_list);
    return system_list && count ? SYSTEM(ibv_is_fork_initialized, 1.13)() : IBV_FORK_UNNEEDED;
}

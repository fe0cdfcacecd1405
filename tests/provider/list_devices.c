/* Lists and opens devices as NCCL does: by dlopen() of the library named in the argument. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define CALL(name) ((__typeof__(&(name)))dlvsym(library, #name, "IBVERBS_1.1"))

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    struct ibv_device **devices = library ? CALL(ibv_get_device_list)(NULL) : NULL;

    if (!devices) {
        fprintf(stderr, "no device list: %s\n", library ? strerror(errno) : dlerror());
        return 1;
    }
    for (struct ibv_device **device = devices; *device; device++) {
        struct ibv_context *context = CALL(ibv_open_device)(*device);
        struct ibv_device_attr attr;

        if (!context || CALL(ibv_query_device)(context, &attr) || CALL(ibv_close_device)(context)) {
            perror((*device)->name);
            return 1;
        }
        printf("%s has %d port\n", (*device)->name, attr.phys_port_cnt);
    }
    CALL(ibv_free_device_list)(devices);
    return 0;
}

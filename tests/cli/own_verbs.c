/*
 * A program that brings its own rdma-core. reach.bats builds each part, with its name defined:
 * VERBS and VENDOR are the libraries, and LINKED, LATE and HOST are three ways to come by them.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

int verbs_of_the_future(void);
int vendor_check(void);

#if defined(VERBS)

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device own = {.name = "own0"}, *list[] = {&own, NULL};

    *num_devices = 1;
    return list;
}

int verbs_of_the_future(void)
{
    return 0;
}

#elif defined(VENDOR)

int vendor_check(void)
{
    return verbs_of_the_future();
}

#elif defined(HOST)

int main(void)
{
    void *plugin = dlopen("plugin.so", RTLD_NOW);
    int (*run)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;

    return run ? run(0, NULL) : puts(dlerror());
}

#else

int main(int argc, char **argv)
{
#ifdef LATE
    void *verbs = dlopen(argv[argc - 1], RTLD_NOW);
    void *vendor = verbs ? dlopen("libvendor.so", RTLD_NOW) : NULL;

    if (!vendor)
        return puts(dlerror()) >= 0;
    struct ibv_device **(*list)(int *) = dlvsym(verbs, "ibv_get_device_list", "IBVERBS_1.1");
    int (*check)(void) = dlsym(vendor, "vendor_check");
#else
    struct ibv_device **(*list)(int *) = ibv_get_device_list;
    int (*check)(void) = vendor_check;

    (void)argv;
#endif
    for (struct ibv_device **device = list(&argc); *device; device++)
        puts((*device)->name);
    return check();
}

#endif

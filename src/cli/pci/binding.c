/* The writes to sysfs that move a PCI function between drivers. */
#include "pci/binding.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "invocation/command.h"
#include "pci/inventory.h"

#define VFIO_DRIVER "/sys/bus/pci/drivers/vfio-pci"
#define PROBE "/sys/bus/pci/drivers_probe"
#define NO_IOMMU_SWITCH "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode"

/* Longer than the minute for which Linux's mana waits on an adapter that does not answer. */
enum {
    DRIVER_DEADLINE_S = 90
};

static int write_text(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    int error = write(fd, text, strlen(text)) < 0 ? -errno : 0;

    close(fd);
    return error;
}

/* A driver's probe and removal run inside the write, which no signal ends. A child makes it. */
static int write_with_deadline(const char *path, const char *text)
{
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    int status;

    if (child < 0)
        return -errno;
    if (child == 0) {
        closefrom(0); /* or whoever reads our output would wait for it too */
        _exit(-write_text(path, text));
    }
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, child, 0), .events = POLLIN};

    if (ended.fd < 0)
        return -errno;
    int ready = poll(&ended, 1, DRIVER_DEADLINE_S * 1000);

    close(ended.fd);
    if (ready <= 0 || waitpid(child, &status, 0) < 0)
        return -ETIMEDOUT;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

static int fail_to_write(const char *path, int error)
{
    return fail(status_for_error(error), "cannot write to %s: %s; %s", path, strerror(-error),
                error == -EROFS ? "run this outside the container" : "run this as root");
}

static int set_override(const struct pci_function *function, const char *driver)
{
    char path[PATH_MAX];
    int error = write_text(pci_path(function, "driver_override", path), driver);

    return error ? fail_to_write(path, error) : EXIT_DONE;
}

static int leave_driver(const struct pci_function *function)
{
    char path[PATH_MAX];

    if (!*function->driver)
        return EXIT_DONE;
    int error = write_with_deadline(pci_path(function, "driver/unbind", path), function->address);

    if (error == -ETIMEDOUT)
        return fail(EXIT_FAILED,
                    "%s has not let go of %s in %d s, and the kernel is still waiting for it; end "
                    "the programs that use the function, then run this again",
                    function->driver, function->address, DRIVER_DEADLINE_S);
    return error ? fail_to_write(path, error) : EXIT_DONE;
}

/* A driver that refuses the function is no error here: `function` says who has it afterwards. */
static int probe(struct pci_function *function)
{
    if (write_with_deadline(PROBE, function->address) == -ETIMEDOUT)
        return fail(EXIT_FAILED, "a driver is still probing %s after %d s; see `dmesg`",
                    function->address, DRIVER_DEADLINE_S);
    if (pci_read(function->address, function))
        return fail(EXIT_FAILED, "%s has gone", function->address);
    return EXIT_DONE;
}

int binding_load_vfio(void)
{
    char *const words[] = {"modprobe", "vfio-pci", NULL};
    pid_t child;

    if (access(VFIO_DRIVER, F_OK) &&
        !posix_spawn(&child, "/sbin/modprobe", NULL, NULL, words, environ))
        waitpid(child, NULL, 0);
    if (access(VFIO_DRIVER, F_OK))
        return fail(EXIT_FAILED, "cannot load vfio-pci; install this kernel's modules (on Ubuntu, "
                                 "linux-modules-extra), and run `modprobe vfio-pci`");
    return EXIT_DONE;
}

static int allow_no_iommu(void)
{
    int error = write_text(NO_IOMMU_SWITCH, "Y");

    if (error == -ENOENT)
        return fail(EXIT_FAILED, "this kernel has no no-IOMMU mode; %s", PCI_NO_IOMMU_CURE);
    return error ? fail_to_write(NO_IOMMU_SWITCH, error) : EXIT_DONE;
}

static int check_outcome(const struct pci_function *function, bool no_iommu)
{
    if (!pci_is_with_vfio(function))
        return fail(EXIT_FAILED, "vfio-pci would not take %s; `dmesg` says why", function->address);
    if (no_iommu && !*function->node)
        return fail(EXIT_FAILED, "this kernel's no-IOMMU mode cannot pin memory; %s",
                    PCI_NO_IOMMU_CURE);
    return EXIT_DONE;
}

int binding_give_to_vfio(struct pci_function *function, bool no_iommu)
{
    char path[PATH_MAX];

    if (access(pci_path(function, "driver_override", path), W_OK))
        return fail_to_write(path, -errno);
    int status = binding_load_vfio();

    if (!status && no_iommu)
        status = allow_no_iommu();
    if (!status)
        status = set_override(function, "vfio-pci");
    if (!status)
        status = leave_driver(function);
    if (!status)
        status = probe(function);
    if (status)
        return status;
    status = check_outcome(function, no_iommu);
    if (status)
        binding_give_to_kernel(function);
    return status;
}

int binding_give_to_kernel(struct pci_function *function)
{
    int status = set_override(function, "\n");

    if (!status && pci_is_with_vfio(function))
        status = leave_driver(function);
    return status ? status : probe(function);
}

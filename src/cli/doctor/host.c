/* Checks the installation, and what the kernel lets this user do. */
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/layout.h"
#include "base/runtime.h"
#include "doctor/doctor.h"
#include "run/private.h"

enum {
    DESCRIPTORS_WANTED = 4096 /* by the daemon and its adapter, for a few hundred programs */
};

static void check_installation(json_t *findings)
{
    static const struct {
        enum layout_part part;
        const char *file, *name, *cure;
    } needs[] = {
        {LAYOUT_DAEMON, "", "rnicd", "install rnic again"},
        {LAYOUT_ADAPTER, "", "rnic-adapter", "install rnic again"},
        {LAYOUT_PROVIDER, "/librnic.so", "the provider", "install rnic again"},
        {LAYOUT_PROVIDER, "/libibverbs-system.so.1", "the system's libibverbs",
         "apt install libibverbs1"},
    };
    char part[PATH_MAX], path[PATH_MAX + 32];

    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        int error = layout_find(needs[i].part, part);

        snprintf(path, sizeof(path), "%s%s", error ? "" : part, needs[i].file);
        if (error || access(path, *needs[i].file ? R_OK : X_OK)) {
            doctor_note(findings, "installation", VERDICT_PROBLEM, "cannot use %s: %s",
                        needs[i].name, strerror(error ? -error : errno));
            doctor_prescribe(findings, "%s", needs[i].cure);
            return;
        }
    }
    doctor_note(findings, "installation", VERDICT_OK, "the provider is in %s", part);
}

/* Registration faults pages in this way, and it is the newest thing that rnic asks of Linux. */
static void check_kernel(json_t *findings)
{
    struct utsname system = {0};
    bool recent = madvise(NULL, 0, MADV_POPULATE_READ) == 0;

    uname(&system);
    doctor_note(findings, "kernel", recent ? VERDICT_OK : VERDICT_PROBLEM, "Linux %s%s",
                system.release, recent ? "" : " lacks MADV_POPULATE_READ");
    if (!recent)
        doctor_prescribe(findings, "use Linux 5.14 or later");
}

static void check_runtime_folder(json_t *findings)
{
    char folder[PATH_MAX], path[PATH_MAX];
    const char *fault = NULL;

    runtime_private_dir(folder);
    runtime_private_file(path, "sock");
    bool exists = access(folder, F_OK) == 0;

    if (strlen(path) >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
        fault = "is too long a path for a socket";
    else if (exists && !private_folder_is_safe(folder))
        fault = "is not a folder of yours alone";
    else if (access(exists ? folder : dirname(dirname(path)), W_OK | X_OK))
        fault = exists ? "cannot be written" : "cannot be made";
    doctor_note(findings, "runtime_folder", fault ? VERDICT_PROBLEM : VERDICT_OK, "%s %s", folder,
                fault ? fault : "can hold a private daemon");
    if (fault)
        doctor_prescribe(findings, "set RNIC_RUNTIME_DIR to a short path of your own");
}

static void check_descriptors(json_t *findings)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    bool enough = limit.rlim_max >= DESCRIPTORS_WANTED;

    doctor_note(findings, "open_files", enough ? VERDICT_OK : VERDICT_WARNING,
                "a private daemon may have %ju", (uintmax_t)limit.rlim_max);
    if (!enough)
        doctor_prescribe(findings, "for many programs at once, raise 'ulimit -Hn' to %d or more",
                         DESCRIPTORS_WANTED);
}

void doctor_check_host(json_t *findings)
{
    check_installation(findings);
    check_kernel(findings);
    check_runtime_folder(findings);
    check_descriptors(findings);
}

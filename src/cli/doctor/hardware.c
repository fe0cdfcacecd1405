/* Checks that each MANA function could be driven through VFIO. */
#include <pwd.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "doctor/doctor.h"
#include "output/output.h"
#include "pci/inventory.h"

#define SERVICE_USER "rnic"

enum {
    LOCKED_MIB_WANTED = 1024
};

/* The reasons that base/vfio gives have the cause, a semicolon, and the cure. */
static void note_reason(json_t *findings, const char *check, enum verdict verdict,
                        const char *reason)
{
    const char *cure = strstr(reason, "; ");

    doctor_note(findings, check, verdict, "%.*s",
                (int)(cure ? (size_t)(cure - reason) : strlen(reason)), reason);
    if (cure)
        doctor_prescribe(findings, "%s", cure + 2);
}

static bool is_open_to_service(const char *path)
{
    const struct passwd *user = getpwnam(SERVICE_USER);
    struct stat node;

    return user && !stat(path, &node) && node.st_gid == user->pw_gid && (node.st_mode & 060) == 060;
}

static void check_node(json_t *findings, const struct pci_function *function)
{
    char path[PATH_MAX];

    if (*function->node)
        snprintf(path, sizeof(path), "/dev/vfio/devices/%s", function->node);
    else
        snprintf(path, sizeof(path), "/dev/vfio/%s%s", function->no_iommu ? "noiommu-" : "",
                 function->group);
    bool service = is_open_to_service(path);

    if (service || !access(path, R_OK | W_OK)) {
        doctor_note(findings, "permissions", VERDICT_OK, "%s may open %s",
                    service ? "the service" : "you", path);
        return;
    }
    doctor_note(findings, "permissions", VERDICT_PROBLEM, "neither you nor the service may open %s",
                path);
    doctor_prescribe(findings,
                     "install rnic's udev rules and run 'udevadm trigger', or start rnicd as root");
}

/* A function that the kernel still drives may not be meant for rnic, so it only earns warnings. */
static void check_function(json_t *findings, const struct pci_function *function)
{
    bool ours = pci_is_with_vfio(function);
    enum verdict bad = ours ? VERDICT_PROBLEM : VERDICT_WARNING;
    char reason[PCI_REASON_SIZE];

    if (pci_check_iommu(function, reason))
        note_reason(findings, "iommu", VERDICT_WARNING, reason);
    else if (pci_check_group(function, reason))
        note_reason(findings, "iommu_group", bad, reason);
    else
        doctor_note(findings, "iommu", VERDICT_OK,
                    "%s is in group %s, with no other driver's function", function->address,
                    function->group);
    doctor_note(findings, "driver", ours ? VERDICT_OK : VERDICT_WARNING, "%s has %s",
                function->address, *function->driver ? function->driver : "no driver");
    if (ours)
        check_node(findings, function);
    else
        doctor_prescribe(findings, "rnicctl pci bind %s", function->address);
}

static void check_locked_memory(json_t *findings, bool needed)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    uintmax_t mib = limit.rlim_cur >> 20;

    if (!needed) {
        doctor_note(findings, "locked_memory", VERDICT_OK, "a software adapter locks none");
    } else if (mib >= LOCKED_MIB_WANTED) {
        doctor_note(findings, "locked_memory", VERDICT_OK, "programs may register %d MiB or more",
                    LOCKED_MIB_WANTED);
    } else {
        doctor_note(findings, "locked_memory", VERDICT_WARNING,
                    "a program without CAP_IPC_LOCK may register only %ju MiB with a function",
                    mib);
        doctor_prescribe(
            findings, "add '* - memlock unlimited' to /etc/security/limits.conf, and log in again");
    }
}

void doctor_check_hardware(json_t *findings)
{
    json_t *functions = pci_describe_all(), *row;
    struct pci_function function;
    size_t i;

    if (!json_array_size(functions))
        doctor_note(findings, "hardware", VERDICT_OK,
                    "there is no MANA function, and a software adapter needs none");
    json_array_foreach (functions, i, row)
        if (!pci_read(field_text(row, "address"), &function))
            check_function(findings, &function);
    check_locked_memory(findings, json_array_size(functions) > 0);
    json_decref(functions);
}

/* Checks the loopback interface, and whether RoCE's UDP port is free. */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "doctor/doctor.h"
#include "offload/offload.h"

enum {
    ROCE_PORT = 4791
};

static void check_loopback(json_t *findings)
{
    struct ifreq request = {.ifr_name = "lo"};
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool up = !ioctl(probe, SIOCGIFFLAGS, &request) && request.ifr_flags & IFF_UP;

    if (probe >= 0)
        close(probe);
    doctor_note(findings, "loopback", up ? VERDICT_OK : VERDICT_WARNING, "lo is %s",
                up ? "up" : "down, and most verbs programs meet over TCP first");
    if (!up)
        doctor_prescribe(findings, "ip link set lo up");
}

/* Binding the port to find out could make a link that is starting fail. */
static bool lists_port(const char *path)
{
    FILE *table = fopen(path, "re");
    bool found = false;
    char row[256];

    while (table && !found && fgets(row, sizeof(row), table)) {
        const char *slot_end = strchr(row, ':'); /* "SLOT: ADDRESS:PORT ..." */
        const char *address_end = slot_end ? strchr(slot_end + 1, ':') : NULL;

        found = address_end && strtoul(address_end + 1, NULL, 16) == ROCE_PORT;
    }
    if (table)
        fclose(table);
    return found;
}

static void check_port(json_t *findings, const json_t *links)
{
    bool taken = lists_port("/proc/net/udp") || lists_port("/proc/net/udp6"), ours = false;

    for (size_t i = 0; i < json_array_size(links); i++)
        ours |= json_is_string(json_object_get(json_array_get(links, i), "netdev"));
    if (!taken || ours) {
        doctor_note(findings, "udp_port", VERDICT_OK, "%d is %s", ROCE_PORT,
                    taken ? "in use, as a link on an interface needs" : "free");
        return;
    }
    doctor_note(findings, "udp_port", VERDICT_WARNING,
                "%d is taken, so a link on an interface may not start", ROCE_PORT);
    doctor_prescribe(findings,
                     "'ss -uanp sport = %d' names the holder; if it has no process it is rxe: "
                     "'modprobe -r rdma_rxe'",
                     ROCE_PORT);
}

static void check_offloads(json_t *findings)
{
    struct if_nameindex *interfaces = if_nameindex();
    struct offload offload;

    for (const struct if_nameindex *at = interfaces; at && at->if_name; at++) {
        if (!offload_find(at->if_name, &offload))
            continue;
        doctor_note(findings, "udp_port", VERDICT_WARNING, "%s", offload.finding);
        doctor_prescribe(findings, "%s", offload.cure);
    }
    if (interfaces)
        if_freenameindex(interfaces);
}

void doctor_check_network(json_t *findings, const json_t *links)
{
    check_loopback(findings);
    check_port(findings, links);
    check_offloads(findings);
}

/* Reads a socket's error queue. */
#include "engine/wire/icmp.h"

#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "engine/wire/socket.h"

/* After <time.h>, which it needs. */
#include <linux/errqueue.h>

struct report {
    struct sock_extended_err error;
    union udp_address reporter;
};

static void describe(const struct report *report, struct ext_fault *trouble)
{
    const struct sock_extended_err *error = &report->error;
    uint8_t expired =
        error->ee_origin == SO_EE_ORIGIN_ICMP ? ICMP_TIME_EXCEEDED : ICMP6_TIME_EXCEEDED;

    if (error->ee_errno == EMSGSIZE) {
        trouble->reason = EXT_FAULT_ROUTE_MTU;
        trouble->detail[0] = error->ee_info;
        return;
    }
    trouble->reason = error->ee_errno == ECONNREFUSED ? EXT_FAULT_PORT_CLOSED
                      : error->ee_type == expired     ? EXT_FAULT_HOPS
                                                      : EXT_FAULT_UNREACHABLE;
    udp_gid((uint8_t *)trouble->detail, &report->reporter);
}

bool icmp_take(int fd, struct ext_fault *trouble)
{
    _Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof(struct report))] = {0};
    union udp_address destination = {0};
    struct msghdr message = {.msg_name = &destination,
                             .msg_namelen = sizeof(destination),
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    struct report report;

    if (syscall(SYS_recvmsg, fd, &message, MSG_ERRQUEUE) < 0)
        return false;
    memcpy(&report, CMSG_DATA((struct cmsghdr *)control), sizeof(report));
    *trouble = (struct ext_fault){0};
    udp_gid(trouble->peer_gid, &destination);
    describe(&report, trouble);
    return true;
}

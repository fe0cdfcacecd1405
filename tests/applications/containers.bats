#!/usr/bin/env bats
# Two containers that share only a network: other users, processes, mounts and IPC, and no privilege.

load application

# contain HOST NAME PROGRAM...: runs it as user 1000 in a container on that host's network.
contain() {
    enter "$1"
    # shellcheck disable=SC2016
    spawn "$2" "${ADMIN[@]}" unshare --mount --pid --ipc --uts --kill-child --mount-proc \
        sh -c 'mount -t tmpfs none "$RNIC_RUNTIME_DIR" && mount -t tmpfs none /dev/shm && exec "$@"' sh \
        unshare --map-user 1000 --map-group 1000 setpriv --no-new-privs "${@:3}"
}

@test "two unprivileged containers do RDMA with each other" {
    need rping jq
    # shellcheck disable=SC2016
    contain a server rnicctl run --netdev eth0 -- bash -c '
        grep -x "CapEff:.0*" /proc/self/status || exit
        rping -s -C 10 -S 4096 -V &
        until rnicctl resource show cm_id 2>&1 | grep listening; do sleep 0.02; done
        wait $!'
    wait_until grep -q listening server.log
    contain b client rnicctl run --netdev eth0 -- bash -c \
        "rping -c -a $ADDRESS -C 10 -S 4096 -V >/dev/null 2>&1 && rnicctl -j stats"
    finish client
    finish server
    json_is '.[0].port | .rx_write_requests == 10 and .rcvd_pkts >= 30' cat client.log
}

# run_from_page START: runs the block of docs/containers.md whose first line starts so.
run_from_page() {
    awk -v start="$1" 'index($0, start) == 1 { on = 1 } /^```/ { on = 0 } on' \
        "$RNIC_SOURCE/docs/containers.md" >script
    spawn page bash -e script
    finish page
}

@test "the manual's two networks carry pings" {
    run_from_page unshare
    contains "$(<page.log)" "ping data: rdma-ping-9"
}

#!/usr/bin/env bats
# The daemon on adapters that are less than the default one.

load ../../support/helpers

setup() {
    rnic_setup
    SOCKET=$RNIC_RUNTIME_DIR/adapter
}

# drive OPTION...: the link mana0 is on an adapter with these options.
drive() {
    spawn adapter rnic-adapter --socket "$SOCKET" --no-extensions --log-level info "$@"
    wait_until test -S "$SOCKET"
    printf '%s\n' '[link mana0]' 'type = vfio-user' "socket = $SOCKET" >rnicd.conf
    spawn daemon rnicd --config rnicd.conf
    wait_until json_is '.[0].state == "running"' rnicctl -j dev show mana0
}

# Only the question about extensions may be refused.
nothing_was_refused() {
    rnicctl link delete mana0
    run ! grep -vE 'there is no command|the client has left' adapter.log
}

@test "a grudging adapter passes the self-test, and refuses nothing" {
    drive --grudging
    rnicctl selftest mana0
    rnicctl run -- bytecheck --pair --events --rounds 3
    nothing_was_refused
}

@test "programs share an event queue when a grudging adapter has no more" {
    drive --grudging
    for i in 1 2 3 4 5; do
        spawn "program$i" rnicctl run -- bytecheck --pair --events --rounds 20
    done
    for i in 1 2 3 4 5; do
        finish "program$i"
    done
    nothing_was_refused
}

@test "a physical function of each kind works" {
    for id in 00b9 00c1; do
        drive --device-id $id
        rnicctl selftest mana0
        nothing_was_refused
        kill "$(pid_of daemon)" "$(pid_of adapter)"
        finish daemon
        finish adapter
    done
}

@test "a function with no RDMA device is refused where it could give nothing" {
    spawn adapter rnic-adapter --socket "$SOCKET" --no-rdma
    wait_until test -S "$SOCKET"
    spawn daemon rnicd
    wait_until rnicctl link show rnic0
    run ! rnicctl link add mana0 type vfio-user socket "$SOCKET"
    contains "$output" "raw Ethernet needs a link of type vfio"
}

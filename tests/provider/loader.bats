#!/usr/bin/env bats
# How programs come to use the provider, and how it stands in front of the system's libibverbs.

load ../support/helpers
load exports

LIST=$RNIC_BUILD/tests/provider/list-devices

@test "every export of the system library is ours or safe to pass through" {
    covers "$RNIC_BUILD/src/provider/libibverbs-system.so.1"
}

@test "the provider exports no name of its own" {
    run -0 nm -D --defined-only "$PROVIDER"
    nm -D --defined-only "$(ldd "$PROVIDER" | awk '/libc\.so/ { print $3 }')" | sed 's/.* //; s/@.*//' >libc
    run -0 grep -vxFf libc < <(grep -Ev ' (IBVERBS_|_?ibv_|manadv_)' <<<"$output" | sed 's/.* //; s/@.*//')
    [[ $output == __asan_default_options ]]
}

@test "a program that loads libibverbs by either name sees the device, preloaded or not" {
    for name in libibverbs.so.1 libibverbs.so; do
        run -0 rnicctl run -- "$LIST" "$name"
        contains "$output" "rnic0 has 1 port"
        run -0 rnicctl run -- env -u LD_PRELOAD LD_LIBRARY_PATH="${PROVIDER%/*}" "$LIST" "$name"
        contains "$output" "rnic0 has 1 port"
    done
}

@test "a linked program sees the device with either variable alone" {
    need ibv_devices
    hold_daemon
    for variable in LD_PRELOAD="$PROVIDER" LD_PRELOAD="${PROVIDER%/*}/libibverbs.so.1" \
        LD_LIBRARY_PATH="${PROVIDER%/*}"; do
        run -0 env "$variable" ibv_devices
        [[ $(grep -c rnic0 <<<"$output") == 1 ]]
    done
}

@test "another library's device is listed after ours, and its calls go to that library" {
    # shellcheck disable=SC2016 # the inner shell expands them
    run -0 rnicctl run -- sh -c 'LD_PRELOAD="$LD_PRELOAD:$1" exec "$2" libibverbs.so.1' sh \
        "$RNIC_BUILD/tests/provider/libother-verbs.so" "$LIST"
    [[ $output == $'rnic0 has 1 port\nother0 has 7 port\nthe other list is freed' ]]
}

@test "with no daemon the provider adds no device and prints nothing, unless asked" {
    run -0 env LD_PRELOAD="$PROVIDER" "$LIST" libibverbs.so.1
    [[ $output != *rnic* ]]
    run -0 env LD_PRELOAD="$PROVIDER" RNIC_DEBUG=1 "$LIST" libibverbs.so.1
    contains "$output" "cannot reach rnicd at $RNIC_RUNTIME_DIR"
}

@test "the device's sysfs folder and node are where programs look, and no other path moves" {
    mkdir -p socket.sysfs/infiniband/rnic0/ports
    echo text >socket.sysfs/infiniband/rnic0/file
    with_provider() {
        LD_PRELOAD=$PROVIDER RNIC_SOCKET=$PWD/socket "$@"
    }
    [[ $(with_provider ls /sys/class/infiniband/rnic0) == $'file\nports' ]]
    [[ $(with_provider cat /sys/class/infiniband/rnic0/file) == text ]]
    [[ $(with_provider sed -n p /sys/class/infiniband/rnic0/file) == text ]]
    with_provider env test -c /dev/infiniband/uverbs-rnic-rnic0
    run -1 with_provider env test -e /sys/class/infiniband/rnic1
    mkdir socket.sysfs/infiniband_mad
    touch socket.sysfs/infiniband_mad/rnic0
    run -1 with_provider env test -e /sys/class/infiniband_mad/rnic0
    (umask 027 && with_provider touch made)
    [[ $(stat -c %a made) == 640 ]]
}

#!/usr/bin/env bats
# Any process can use the device, on each daemon in each mode.

load ../support/helpers
load daemon

# any_process [OPTION OF rnicctl run...]
any_process() {
    rnicctl run "$@" -- "$RNIC_BUILD/tests/clients/clients" \
        address_space.c peers.c process.c signals.c slow_pages.c >results || { cat results && false; }
    ! grep SKIP results || cannot_run "$(grep -m 1 SKIP results)"
}

@test "any process: private daemon, extended completions" {
    any_process
}

@test "any process: private daemon, native completions" {
    any_process --no-extensions
}

@test "any process: system daemon, extended completions" {
    start_daemon
    held=$(holdings)
    any_process
    assert_released "$held"
}

@test "any process: system daemon, native completions" {
    start_daemon '[link rnic0]' 'type = soft' 'extensions = no'
    any_process
}

@test "no delay ends a context on a vfio-user link" {
    spawn adapter rnic-adapter --socket "$RNIC_RUNTIME_DIR/adapter.sock"
    wait_until test -S "$RNIC_RUNTIME_DIR/adapter.sock"
    printf '%s\n' '[link rnic0]' 'type = vfio-user' "socket = $RNIC_RUNTIME_DIR/adapter.sock" >rnicd.conf
    spawn daemon rnicd --config rnicd.conf
    wait_until json_is '.[0].state == "ACTIVE"' rnicctl -j link show
    scenario slow_pages.c traffic_goes_on_through a_stopped_peer
}

@test "a program and its private daemon work in 256 MiB of address space" {
    (ulimit -v $((256 << 10)) && rnicctl run -- bytecheck --pair --qps 8 --region 4M --rounds 3)
}

@test "Python, which loads the provider late, gets a completion and then its own crash once" {
    /usr/bin/python3 -c 'import pyverbs' || cannot_run "python3-pyverbs is not installed"
    ulimit -c 0
    run -139 rnicctl run -- timeout "$DEADLINE" env -u LD_PRELOAD \
        LD_LIBRARY_PATH="$RNIC_BUILD/src/provider" /usr/bin/python3 "$BATS_TEST_DIRNAME/loaded_late.py"
    contains "$output" "protection error: True"
    (($(grep -c 'Fatal Python error' <<<"$output") == 1))
}

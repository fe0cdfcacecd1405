# What needs a stock kernel around rnic: its own RDMA devices, and Yama.

load vfio/link
load ../differential/rxe

@test "rxe and the software adapter are both listed and usable in one process" {
    add_rxe
    run -0 rnicctl run -- ibv_devices
    contains "$output" rxe0
    contains "$output" rnic0
    rnicctl run -- "$RNIC_BUILD/tests/guest/side-by-side" rxe0 1 rnic0 0
    rdma link delete rxe0
}

@test "an ordinary user's ping-pong passes under Yama's ptrace_scope 1" {
    sysctl -q kernel.yama.ptrace_scope=1
    chown nobody "$RNIC_RUNTIME_DIR"
    # Yama is in force: one of the user's processes cannot open another's memory.
    # shellcheck disable=SC2016
    refused "Permission denied" "${AS_NOBODY[@]}" sh -c 'head -c 0 /proc/$$/mem; exit $?'

    command=("${AS_NOBODY[@]}" rnicctl run -- ibv_rc_pingpong -g 0 -c -e -s 65536 -n 20)
    pair 18515 "${command[@]}" --- "${command[@]}" 127.0.0.1
    grep -q "^20 iters in" client.log
    run ! grep "invalid data" server.log client.log
}

#!/usr/bin/env bats
# One build of the provider under the newest release of rdma-core in conda-forge.

load ../support/helpers
load exports

@test "the newest rdma-core runs its own programs and vendor libraries on this build" {
    need micromamba
    local prefix=$BATS_TEST_TMPDIR/prefix
    micromamba create --yes --quiet --root-prefix "$BATS_FILE_TMPDIR/root" --prefix "$prefix" \
        --override-channels --channel conda-forge rdma-core ucx
    covers "$prefix/lib/libibverbs.so.1"
    run -0 rnicctl run -- "$prefix/bin/ibv_devinfo" -v
    contains "$output" PORT_ACTIVE
    contains "$output" "RoCE v2"
    rnic_pair "$prefix/bin/ibv_rc_pingpong" -g 0 -c -n 20 -e
    rnic_pair "$prefix/bin/ibv_rc_pingpong" -g 0 -c -n 20 -N -t
    cc -o own-events "$RNIC_SOURCE/tests/provider/own_events.c" -I"$prefix/include" -L"$prefix/lib" \
        -Wl,-rpath,"$prefix/lib" -lrdmacm
    rnicctl run -- ./own-events
    # UCX loads a vendor library late, which needs private symbols that only its own release has.
    # shellcheck disable=SC2016 # the inner shell expands them
    run -0 rnicctl run -- bash -c '"$0" -d; exit' "$prefix/bin/ucx_info"
    contains "$output" rc_verbs
    [[ $output != *ERROR* && $output != *WARN* ]]
    # shellcheck disable=SC2016
    rnicctl run -- sh -c 'LD_PRELOAD="$LD_PRELOAD:$0/lib/libmlx5.so.1" "$0/bin/ibv_devices"' "$prefix"
}

#!/usr/bin/env bats
# One build of the provider under the newest release of rdma-core in conda-forge.

load ../support/helpers
load exports

@test "the newest rdma-core runs its own programs and vendor libraries on this build" {
    need micromamba
    local prefix=$BATS_TEST_TMPDIR/prefix
    micromamba create --yes --quiet --root-prefix "$BATS_FILE_TMPDIR/root" --prefix "$prefix" \
        --override-channels --channel conda-forge rdma-core
    covers "$prefix/lib/libibverbs.so.1"
    run -0 rnicctl run -- "$prefix/bin/ibv_devinfo" -v
    contains "$output" PORT_ACTIVE
    contains "$output" "RoCE v2"
    rnic_pair "$prefix/bin/ibv_rc_pingpong" -g 0 -c -n 20 -e
    rnic_pair "$prefix/bin/ibv_rc_pingpong" -g 0 -c -n 20 -N -t
    # A vendor library needs private symbols that only its own release has.
    # shellcheck disable=SC2016 # the inner shell expands them
    CONDA_PREFIX=$prefix rnicctl run -- sh -c \
        'LD_BIND_NOW=1 LD_PRELOAD="$LD_PRELOAD:$1/lib/libmlx5.so.1" "$1/bin/ibv_devices"' sh "$prefix"
}

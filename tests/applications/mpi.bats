#!/usr/bin/env bats
# MPI jobs whose ranks check every element that they receive.

load application

# What the all-to-all of four ranks alone moves between them.
EXCHANGED=$((4 * 3 * 256 * 1024))

# The tests' user is root in its namespace, and there may be fewer cores than ranks.
OPEN_MPI=(mpirun.openmpi --allow-run-as-root --oversubscribe)

# four_ranks PROGRAM...
four_ranks() {
    need collectives-mpich collectives-openmpi
    start_default_device
    job "$@"
    contains "$(<job.log)" "4 ranks agree"
    carried "$EXCHANGED"
}

@test "MPICH runs four ranks over UCX" {
    four_ranks env MPIR_CVAR_NOLOCAL=1 UCX_TLS=rc,self mpiexec.mpich -n 4 collectives-mpich
}

@test "Open MPI runs four ranks over UCX" {
    four_ranks env UCX_TLS=rc,self "${OPEN_MPI[@]}" --mca pml ucx --mca pml_ucx_tls any \
        --mca pml_ucx_devices any -n 4 collectives-openmpi
}

@test "Open MPI runs four ranks over libfabric" {
    four_ranks "${OPEN_MPI[@]}" --mca pml cm --mca mtl ofi \
        --mca mtl_ofi_provider_include 'verbs;ofi_rxm' -n 4 collectives-openmpi
}

@test "MPICH runs two ranks on each of two hosts" {
    need collectives-mpich
    start_device a
    start_device b
    local ranks=() host
    for host in a b; do
        enter "$host"
        ranks+=(: -n 2 "${USER_AT[@]}" rnicctl run -- collectives-mpich)
    done
    spawn job env MPIR_CVAR_NOLOCAL=1 UCX_TLS=rc,self mpiexec.mpich "${ranks[@]:1}"
    finish job
    contains "$(<job.log)" "4 ranks agree"
    counters_are a ".rx_bytes >= $((EXCHANGED / 3))"
}

one_rank_starts() {
    need collectives-mpich collectives-openmpi
    job collectives-mpich
    [[ $(<job.log) == "1 ranks agree" ]]
    job "${OPEN_MPI[@]}" -n 1 collectives-openmpi
    contains "$(<job.log)" "1 ranks agree"
}

@test "one rank starts on the default device with no variable set" {
    start_default_device
    one_rank_starts
    job ucx_info -d
    contains "$(<job.log)" rc_verbs
}

@test "one rank starts on a device without extensions, which UCX does not see" {
    start_default_device --no-extensions
    one_rank_starts
    job ucx_info -d
    run ! grep verbs job.log
}

@test "one rank starts on a device that is on the wire" {
    start_device a
    one_rank_starts
}

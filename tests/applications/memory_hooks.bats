#!/usr/bin/env bats
# Libraries that watch memory for their registration caches, or that page on demand instead.

load application

OPEN_MPI=(mpirun.openmpi --allow-run-as-root --oversubscribe)
OVER_LIBFABRIC=("${OPEN_MPI[@]}" --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm')

# both_notice PROGRAM LAUNCHER...: their cache and our regions both do, whoever hooks first.
both_notice() {
    local order
    need "$1"
    start_default_device
    for order in first second; do
        job env CK_FORK=no "${@:2}" -n 2 "$1" "mpi_hooks_$order" replaces_its_pages \
            detached_segment heap.c
    done
    carried $((2 * 2 * 8 << 20))
}

@test "beside UCX's hooks" {
    both_notice unmapping-mpich MPIR_CVAR_NOLOCAL=1 UCX_TLS=rc,self mpiexec.mpich
}

@test "beside Open MPI's hooks, which it lends to UCX" {
    both_notice unmapping-openmpi UCX_TLS=rc,self "${OPEN_MPI[@]}" --mca pml ucx \
        --mca pml_ucx_tls any --mca pml_ucx_devices any --mca opal_common_ucx_opal_mem_hooks 1
}

@test "beside libfabric's hooks" {
    both_notice unmapping-openmpi FI_MR_CACHE_MONITOR=memhooks "${OVER_LIBFABRIC[@]}"
}

@test "beside libfabric's userfaultfd" {
    both_notice unmapping-openmpi FI_MR_CACHE_MONITOR=userfaultfd "${OVER_LIBFABRIC[@]}"
}

has_region_on_demand() {
    json_is 'any(.access | index("on_demand"))' at a rnicctl -j resource show mr
}

# on_demand PORT SERVER... --- CLIENT...: an endless pair comes to have such a region, and traffic.
on_demand() {
    local server=()
    while [[ $2 != --- ]]; do
        server+=("$2")
        set -- "$1" "${@:3}"
    done
    spawn_at a server rnicctl run -- "${server[@]}"
    wait_until listens_or_is_gone "$1" "$(pid_of server)"
    spawn_at a client rnicctl run -- "${@:3}"
    wait_until has_region_on_demand
    wait_until carried $((16 << 20))
}

@test "UCX pages on demand" {
    need ucx_perftest
    start_default_device
    UCX_TLS=rc UCX_IB_REG_METHODS=odp UCX_IB_ODP_MAX_SIZE=inf on_demand 13337 ucx_perftest --- \
        ucx_perftest "$ADDRESS" -t tag_bw -s 1048576 -n 1000000000
}

@test "libfabric pages on demand" {
    local command=(fi_pingpong -p verbs -e rdm -S 1048576 -I 1000000000 -c)
    need fi_pingpong
    start_default_device
    FI_VERBS_USE_ODP=1 on_demand 47592 "${command[@]}" --- "${command[@]}" "$ADDRESS"
}

# Random programs of verbs, mistakes included, do the same on the software adapter as on rxe.

load lab/guest
load ../differential/rxe

setup_file() {
    add_rxe
}

@test "random programs have the same effects as on rxe, or the ones that a rule demands" {
    local differential=$RNIC_BUILD/tests/differential/differential
    export RNIC_TEST_STEPS=${RNIC_TEST_STEPS:-50}
    RNIC_TRACE=rxe RNIC_TEST_GID=1 RNIC_TEST_WAIT_MS=300 "$differential" record.c
    RNIC_TRACE=ours "$RNIC_SOURCE/tests/support/on-device" extended "$differential" record.c
    RNIC_TRACE=ours RNIC_REFERENCE_TRACE=rxe RNIC_REFERENCE_IS_RXE=1 "$differential" compare.c
}

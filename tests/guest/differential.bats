# Random programs of verbs, mistakes included, do the same on the software adapter as on rxe.

load lab/guest
load ../differential/rxe

setup_file() {
    add_rxe
}

@test "random programs have the same effects as on rxe, or the ones that a rule demands" {
    "$RNIC_SOURCE/tests/support/on-device" extended "$RNIC_BUILD/tests/differential/differential"
}

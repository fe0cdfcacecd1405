# Searches every state of each model with Spin. Each mutant lacks one step that the code relies on,
# and must fail: that shows that the model can see a lost wake-up.

load ../support/helpers

# search MODEL [MUTANT]: prints the verifier's report.
search() {
    cp "$BATS_TEST_DIRNAME/$1.pml" model.pml
    spin ${2:+"-D$2"} -a model.pml >&2 && cc -w -DSAFETY -DNOFAIR -o pan pan.c && ./pan -n -w22
}

check_model() {
    local mutant mutants
    need spin
    run -0 search "$1"
    contains "$output" "errors: 0"
    [[ $output != *"max search depth too small"* && $output != *"Search not completed"* ]]
    echo "# $1:$(grep -o '.* states, stored' <<<"$output" | tr -s ' ')" >&3
    mapfile -t mutants < <(grep -oh 'MUTANT_[A-Z_]*' model.pml)
    ((${#mutants[@]} > 0))
    for mutant in "${mutants[@]}"; do
        run -0 search "$1" "$mutant"
        [[ $output =~ pan:1:\ (assertion\ violated|invalid\ end\ state) ]] || fail "$mutant survives"
    done
}

@test "no wake-up is lost on a ring" {
    check_model ring_sleep
}

@test "no wake-up is lost as a lane changes hands" {
    check_model lane_handover
}

@test "an armed extended CQ never misses a completion" {
    check_model extended_cq_arming
}

@test "an armed native CQ never misses an entry" {
    check_model native_cq_arming
}

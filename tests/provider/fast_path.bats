#!/usr/bin/env bats
# Guards the instruction counts of posting and polling, which noise does not change.

load ../support/helpers

# within_budget COLUMN [RUN OPTION...]
within_budget() {
    rnicctl run "${@:2}" -- "$RNIC_BUILD/tests/provider/fast-path" rnic0 0 >counts
    awk -v column="$1" '
        NR == FNR { if (NF && !/^#/) { budget[$1] = $column; wanted++ }; next }
        { print $1, "takes", $2, "of", budget[$1]; good += $2 > 0 && $2 <= budget[$1] }
        END { exit good != wanted }' "$RNIC_SOURCE/tests/provider/instruction_budgets.txt" counts
}

@test "no extended post or poll takes more instructions than its budget" {
    within_budget 2
}

@test "no native post or poll takes more instructions than its budget" {
    within_budget 3 --no-extensions
}

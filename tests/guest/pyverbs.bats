# One version of rdma-core's pyverbs suite, on rxe and on the software adapter.

load lab/guest
load ../differential/rxe

@test "each pyverbs test that passes on rxe passes on the software adapter, or is excused" {
    local suite=$RNIC_SOURCE/tests/pyverbs
    add_rxe
    "$suite/run-suite" rxe0 1 >"$LAB_SHARE/rxe.txt" 2>"$LAB_SHARE/rxe.errors"
    rdma link delete rxe0
    rnicctl run --netdev v0 -- "$suite/run-suite" rnic0 0 >"$LAB_SHARE/rnic.txt" 2>"$LAB_SHARE/rnic.errors"

    cd "$LAB_SHARE"
    awk '{ count[FILENAME " " $2]++ } END { for (each in count) print "#", each, count[each] }' \
        rxe.txt rnic.txt | sort >&3
    (($(grep -c ' pass$' rxe.txt) >= 100))
    run ! grep ' fail$' rnic.txt

    # Exactly the excused ones, so that the list cannot go stale.
    diff <(grep ' pass$' rxe.txt | grep -vxFf rnic.txt | cut -d ' ' -f 1 | sort) \
        <(grep -Ev '^(#|$)' "$suite/only-on-rxe.txt" | sort)
}

# One version of rdma-core's pyverbs suite, on rxe and on the software adapter.

load lab/guest
load ../differential/rxe

@test "each pyverbs test that passes on rxe passes on the software adapter" {
    local suite=$RNIC_SOURCE/tests/pyverbs
    add_rxe
    "$suite/run-suite" rxe0 1 >"$LAB_SHARE/rxe.txt" 2>"$LAB_SHARE/rxe.errors"
    rdma link delete rxe0
    rnicctl run -- "$suite/run-suite" rnic0 0 >"$LAB_SHARE/rnic.txt" 2>"$LAB_SHARE/rnic.errors"

    cd "$LAB_SHARE"
    awk '{ count[FILENAME " " $2]++ } END { for (each in count) print "#", each, count[each] }' \
        rxe.txt rnic.txt | sort >&3
    (($(grep -c ' pass$' rxe.txt) >= 100))
    run ! grep ' fail$' rnic.txt

    grep ' pass$' rxe.txt >passed-on-rxe.txt
    run -1 grep -vxFf rnic.txt passed-on-rxe.txt
}

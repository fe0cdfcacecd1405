# The instructions of a post and a poll in stock libmana and in the provider, on one function.

load vfio/link
load stock/drivers

@test "no post or poll takes more instructions than in libmana" {
    local count=$RNIC_BUILD/tests/provider/fast-path
    load_stock_drivers
    "$count" mana_0 "$(stock_gid)" >"$LAB_SHARE/libmana.txt"
    modprobe -r mana_ib mana

    add_synthetic_interface
    rnicctl pci bind "$FUNCTION"
    start_daemon
    add_link
    rnicctl run -- "$count" mana0 0 >"$LAB_SHARE/rnic.txt"

    paste "$LAB_SHARE"/{rnic,libmana}.txt | awk '
        { print "#", $1, "takes", $2, "and in libmana", $4; good += $1 == $3 && $2 <= $4 }
        END { exit good != NR || !NR }' >&3
}

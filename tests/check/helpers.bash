# What the tests of `rnicctl check` share.

load ../support/helpers

PATH=$RNIC_BUILD/tests/check:$RNIC_BUILD/examples:$PATH

# checked STATUS [OPTION...] -- PROGRAM...: it ends with that status. The report is left in report.
checked() {
    local status=0
    rnicctl -j check "${@:2}" >report 2>check.log || status=$?
    ((status == $1)) || fail "status $status, and not $1: $(<report)"
}

# reported FILTER
reported() {
    json_is "$1" cat report
}

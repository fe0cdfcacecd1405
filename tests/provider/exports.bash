# Compares the provider's exports with those of a libibverbs.

PROVIDER=$RNIC_BUILD/src/provider/librnic.so

# public_exports LIBRARY: each name with its default version.
public_exports() {
    nm -D --defined-only "$1" | grep -o '[^ ]*@@IBVERBS_1\..*' | sort
}

version_nodes() {
    nm -D --defined-only "$1" | awk '$2 == "A" { print $3 }' | sort
}

# covers LIBRARY: we have its version nodes, and each export that could meet one of our objects.
covers() {
    local missing
    (($(public_exports "$1" | wc -l) > 70)) || fail "cannot read the exports of $1" || return
    missing=$(comm -23 <(version_nodes "$1") <(version_nodes "${PROVIDER%/*}/libibverbs.so.1"))
    [[ -z $missing ]] || fail "version nodes that we lack: $missing" || return
    missing=$(comm -23 <(public_exports "$1") <(public_exports "$PROVIDER") | sed 's/@@.*//' |
        grep -vxFf "$RNIC_SOURCE/tests/provider/passed_through.txt" || true)
    [[ -z $missing ]] || fail "exports with no front: $missing"
}

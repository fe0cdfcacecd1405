# What a check's bats file can use in the guest, besides the usual helpers.

load "$RNIC_SOURCE/tests/support/helpers"

# on_host COMMAND...: runs a program or shell function in the check's namespace on the host, in the
# shared folder. Prints its output and returns its status.
on_host() {
    local request
    request=$LAB_SHARE/calls/$(</proc/sys/kernel/random/uuid).request
    printf '%q ' "$@" >"$request.new"
    mv "$request.new" "$request"
    wait_until test -e "$request.status" || return
    cat "$request.output"
    return "$(<"$request.status")"
}

# Prints the PCI address of each MANA function.
mana_functions() {
    lspci -Dn -d 1414:00ba | cut -d ' ' -f 1
}

# The kernel has logged no oops, WARN, or IOMMU fault.
kernel_log_is_clean() {
    ! dmesg | grep -E -A 20 'WARNING:|BUG:|Oops|Call Trace|DMAR:.*fault' || fail "see the kernel's log above"
}

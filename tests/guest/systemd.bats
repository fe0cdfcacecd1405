# The packaged service, under a systemd that is the first process of a container in the guest.
# The tests follow one another, as an operator's day would.

load lab/guest
load ../cli/schema

MACHINE=/tmp/machine
export DEADLINE=300

# inside COMMAND...: runs it as root in the container, where only the package's rnic is.
inside() {
    nsenter --target "$(</tmp/systemd.pid)" --mount --pid --root --wd env -i PATH=/usr/sbin:/usr/bin "$@"
}

as_user() {
    inside setpriv --reuid "$1" --regid users --init-groups "${@:2}"
}

property() {
    inside systemctl show --value --property "$1" rnicd.service
}

configure() {
    printf '%s\n' '[link rnic0]' '[link mana0]' 'type = vfio' "pci = $(mana_functions)" \
        'netdev = wire0' 'group = rdma' "$@" | inside tee /etc/rnic/rnicd.conf >/dev/null
}

# The root is the guest's, with its changes kept in memory.
boot_container() {
    modprobe -a overlay vfio-pci vfio_iommu_type1 dummy
    mkdir -p "$MACHINE" /tmp/{changes,work}
    mount -t overlay overlay -o lowerdir=/,upperdir=/tmp/changes,workdir=/tmp/work "$MACHINE"
    cp "$LAB_SHARE/rnic.deb" "$MACHINE/root/"
    rm -f "$MACHINE/usr/sbin/policy-rc.d"
    printf '[Unit]\nWants=systemd-journald.service systemd-udevd.service\n' >"$MACHINE/etc/systemd/system/check.target"
    printf '[Unit]\n' | tee "$MACHINE/etc/systemd/system/"{sysinit,basic}.target >/dev/null
    for unit in "$MACHINE"/usr/lib/systemd/system/{sysinit,basic}.target.wants; do
        rm -rf "$unit" "${unit/usr\/lib/etc}"
    done
    # shellcheck disable=SC2016
    setsid unshare --pid --mount --fork sh -ec 'cd "$0"; mount --rbind /dev dev; pivot_root . mnt
        mount -t proc proc /proc; mount -t sysfs sysfs /sys; umount -l /mnt
        exec env -i container=lab /usr/lib/systemd/systemd --unit=check.target' \
        "$MACHINE" &>"$LAB_SHARE/systemd.log" </dev/null 3>&- &
    wait_until pgrep -x systemd
    pgrep -xo systemd >/tmp/systemd.pid
    wait_until inside systemctl is-active check.target
}

setup_file() {
    boot_container
    ip link add wire0 type dummy
    ip address add 192.0.2.1/24 dev wire0
    ip link set wire0 up
    inside groupadd --force rdma
    inside useradd --gid users --groups rdma member
    inside useradd --gid users stranger
}

teardown_file() {
    inside journalctl --no-pager >"$LAB_SHARE/journal.log"
    kill -KILL "$(</tmp/systemd.pid)"
}

setup() {
    cd "$LAB_SHARE" || return
}

teardown() {
    inside journalctl --no-pager --unit rnicd --lines 12
}

# in_background NAME COMMAND...: as a unit of the user "member", which outlives the test.
in_background() {
    inside systemd-run --quiet --uid member --unit "$1" --property "StandardOutput=file:/run/$1.out" "${@:2}"
}

moves_data() {
    wait_until json_is '.processes[0].rates.sent_bytes > 0' inside rnicctl -j top rnic0 --interval 0.5 --count 1
}

@test "the package installs, and its socket listens while no daemon runs" {
    inside dpkg --install /root/rnic.deb
    inside systemctl is-active rnicd.socket
    [[ $(property ActiveState) == inactive ]]
}

@test "the first connection starts the daemon as its own user, with the soft and VFIO links" {
    configure
    inside udevadm control --reload
    inside systemctl enable "rnic-bind@$(mana_functions).service"
    json_is '.healthy and .private == false and (.devices | map([.type, .port_state]))
        == [["soft", "ACTIVE"], ["vfio", "ACTIVE"]]' as_user stranger rnicctl -j status
    [[ $(inside ps -o user= -p "$(property MainPID)") == rnic ]]
    [[ $(property StatusText) == "rnic0 running, mana0 running" ]]
    keep rnicctl.pci_list inside rnicctl -j pci list
    json_is 'all(.status != "problem") and any(.finding | startswith("the service may open"))' \
        as_user member rnicctl -j doctor
    wait_until json_is '.MESSAGE == "mana0 is running" and .PRIORITY == "6"' \
        inside journalctl --output json --lines 1 RNIC_DEVICE=mana0
}

@test "an ordinary user moves data on the soft link, and a member of its group on the function" {
    as_user stranger rnicctl selftest rnic0
    as_user member rnicctl selftest mana0
    run ! as_user stranger rnicctl run -- ibv_devinfo -d mana0
}

@test "others may look, but neither change anything nor see keys" {
    in_background server rnicctl run -- ibv_rc_pingpong -d rnic0 -g 0 -e -n 1000000000
    wait_until is_listening 18515
    in_background client rnicctl run -- ibv_rc_pingpong -d rnic0 -g 0 -e -n 1000000000 127.0.0.1
    moves_data
    run -4 as_user stranger rnicctl link delete rnic0
    json_is 'length == 2 and all(has("rkey"))' as_user member rnicctl -j resource show mr
    json_is 'length == 2 and all(has("rkey") or has("address") | not)' as_user stranger rnicctl -j resource show mr
    json_is 'length == 2 and all(has("sq_psn") | not)' as_user stranger rnicctl -j stats rnic0 qp all
}

@test "a reload drops no connection, and a bad one fails and changes nothing" {
    before=$(inside rnicctl -j resource show qp)
    configure '[link rnic1]'
    inside systemctl reload rnicd
    configure '[link rnic2]' 'type = hard'
    run ! inside systemctl reload rnicd
    json_is 'map(.device) == ["rnic0", "mana0", "rnic1"] and all(.restarts == 0)' inside rnicctl -j dev show
    [[ $(inside rnicctl -j resource show qp) == "$before" ]]
    moves_data
    configure
    inside systemctl stop client server
}

has_restarted() {
    [[ $(property NRestarts) == 1 && $(property ActiveState) == active ]]
}

@test "the watchdog restarts a daemon that hangs" {
    inside kill -STOP "$(property MainPID)"
    wait_until has_restarted
    inside journalctl --unit rnicd --grep 'Watchdog timeout'
    json_is '.healthy and (.devices | length) == 2' as_user member rnicctl -j status
}

@test "systemd-analyze rates the sandbox 2.0 or lower" {
    run -0 inside systemd-analyze security --threshold=20 rnicd.service
    echo "# ${lines[-1]}" >&3
}

@test "the daemon stops cleanly, and the function goes back and forth" {
    inside systemctl stop rnicd.socket rnicd.service
    [[ $(property Result) == success && $(property ExecMainStatus) == 0 ]]
    run ! pgrep '^rnic'
    inside systemctl stop "rnic-bind@$(mana_functions).service"
    keep rnicctl.pci_bind inside rnicctl -j pci bind "$(mana_functions)"
    keep rnicctl.pci_unbind inside rnicctl -j pci unbind "$(mana_functions)"
    inside dpkg --purge rnic
    kernel_log_is_clean
}

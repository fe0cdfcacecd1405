# `rnicctl doctor`, in surroundings that are broken on purpose.

load helpers

# finds CHECK STATUS CURE COMMAND...: the command's findings have that one.
finds() {
    local findings
    findings=$("${@:4}") || true
    json_is "any(.check == \"$1\" and .status == \"$2\" and (.cure // \"\" | contains(\"$3\")))" echo "$findings"
}

@test "where a run works there is no problem, with a daemon or without" {
    rnicctl run -- ibv_devinfo
    json_is 'all(.status != "problem")' rnicctl run -- rnicctl -j doctor
    finds link ok '' rnicctl run -- rnicctl -j doctor
    RNIC_RUNTIME_DIR=$RNIC_RUNTIME_DIR/new run -0 rnicctl doctor
    contains "$output" "none is running"
    [[ ! -e $RNIC_RUNTIME_DIR/new ]]
}

@test "a runtime folder that would stop a run is a problem" {
    mkdir -m 777 "$RNIC_RUNTIME_DIR/rnic"
    finds runtime_folder problem RNIC_RUNTIME_DIR env -u RNIC_RUNTIME_DIR XDG_RUNTIME_DIR="$RNIC_RUNTIME_DIR" rnicctl -j doctor
    for folder in "$PWD/no/such" "$PWD/$(printf '%0100d' 0)"; do
        RNIC_RUNTIME_DIR=$folder run -1 rnicctl doctor
        [[ $output == *"problem  runtime_folder"*"cure: set RNIC_RUNTIME_DIR"* ]]
    done
}

@test "a missing part of the installation is a problem" {
    cp "$RNIC_BUILD/src/cli/rnicctl" .
    finds installation problem 'install rnic again' ./rnicctl -j doctor
}

@test "refused system calls and low limits are found" {
    need strace
    refusing=(env ASAN_OPTIONS=detect_leaks=0 strace -fo /dev/null -e)
    finds kernel problem 5.14 "${refusing[@]}" inject=madvise:error=EINVAL rnicctl -j doctor
    finds open_files warning 'ulimit -Hn' prlimit --nofile=256 rnicctl -j doctor
}

@test "a loopback that is down and a taken port are found" {
    need_namespaces
    finds loopback warning 'ip link set lo up' unshare -Urn rnicctl -j doctor
    spawn port unshare -Urn socat -u UDP-RECV:4791 /dev/null
    wait_until grep -q :12B7 "/proc/$(pid_of port)/net/udp"
    finds udp_port warning rdma_rxe nsenter -t "$(pid_of port)" -U -n --preserve-credentials rnicctl -j doctor
}

@test "the daemon's troubles are found" {
    RNIC_SOCKET=$PWD/none finds daemon problem 'unset RNIC_SOCKET' rnicctl -j doctor
    start_rnicd '[link lost]' 'netdev = nosuch0'
    finds daemon problem 'rnicctl reload' rnicctl -j doctor
    finds link problem 'rnicctl link add' rnicctl -j doctor
    rnicctl link add rnic0 type soft
    rnicctl fault rnic0 link down
    wait_until finds link warning 'rnicctl fault rnic0 clear' rnicctl -j doctor
}

# Runs the doctor with the folders "bus" and "dev" in place of /sys/bus and /dev.
doctor_on_model() {
    mkdir -p dev/vfio
    prlimit --memlock=65536 unshare -Urm sh -ec \
        'mount --bind bus /sys/bus; mount --bind dev /dev; exec rnicctl -j doctor'
}

# model_function ADDRESS VENDOR DRIVER
model_function() {
    local folder=bus/pci/devices/$1
    mkdir -p "$folder"
    echo "$2" >"$folder/vendor"
    echo 0x00ba >"$folder/device"
    echo 0x00 >"$folder/revision"
    ln -sfn "../../drivers/$3" "$folder/driver"
}

@test "each step that a MANA function still needs is named" {
    need_namespaces
    model_function 7870:00:00.0 0x1414 mana
    finds iommu warning intel_iommu=on doctor_on_model
    finds driver warning 'rnicctl pci bind 7870:00:00.0' doctor_on_model
    finds locked_memory warning memlock doctor_on_model
    mkdir -p bus/groups/5/devices/7870:00:00.{0,1}
    ln -s ../../../groups/5 bus/pci/devices/7870:00:00.0/iommu_group
    model_function 7870:00:00.0 0x1414 vfio-pci
    model_function 7870:00:00.1 0x8086 nvme
    finds iommu_group problem 'unbind that function' doctor_on_model
    finds permissions problem udev doctor_on_model
    model_function 7870:00:00.1 0x8086 pci-stub
    touch dev/vfio/5
    json_is 'all(.status != "problem") and any(.check == "permissions")' doctor_on_model
}

# Builds what the lab keeps between runs: a Debian root, and a kernel with iommufd.
# The root is both the guest's file system and the home of the QEMU that runs it.

CACHE=${RNIC_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rnic-lab}
ROOT=$CACHE/root
SUITE=trixie

# from_root PROGRAM ARGUMENT...: runs one of the root's programs on the host, with its libraries.
from_root() {
    local libraries=$ROOT/usr/lib/x86_64-linux-gnu
    QEMU_MODULE_DIR=$libraries/qemu "${FROM_ROOT_PREFIX[@]}" "$libraries/ld-linux-x86-64.so.2" \
        --library-path "$libraries" "$ROOT$1" "${@:2}"
}

# logged NAME COMMAND...: runs a long step, and shows its output only if it fails.
logged() {
    "${@:2}" &>"$CACHE/$1.log" && return
    tail -n 30 "$CACHE/$1.log" >&2
    die "building the lab's $1 failed; the whole log is $CACHE/$1.log"
}

# shellcheck disable=SC2016 # the hooks are expanded by mmdebstrap's shell
bootstrap_root() {
    local mirror=${RNIC_LAB_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
    as_root rm -rf "$ROOT.new"
    # With no mirror, as on Ubuntu, mmdebstrap uses Debian's own. Backports come from the same one.
    as_root mmdebstrap --variant=apt --include="$(paste -sd, "$LAB/packages.txt")" \
        --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --dpkgopt="$LAB/dpkg.cfg" \
        --setup-hook="sed -i -n '/ $SUITE main/{p;s/ $SUITE / $SUITE-backports /p}' \"\$1/etc/apt/sources.list\"" \
        --setup-hook="upload '$LAB/backports.pref' /etc/apt/preferences.d/backports" \
        --customize-hook='chroot "$1" sh -c '\''v=$(ls /usr/lib/modules); apt-get install -y linux-binary-$v && depmod $v'\' \
        "$SUITE" "$ROOT.new" ${mirror:+"$mirror"} &&
        mv "$ROOT.new" "$ROOT"
}

# apt_in_root SCRIPT: runs apt commands in the root, with fresh lists.
apt_in_root() {
    as_root cp /etc/resolv.conf /etc/hosts "$ROOT/etc/" &&
        as_root chroot "$ROOT" env DEBIAN_FRONTEND=noninteractive sh -ec "apt-get update; $1"
}

# prepare_root [PACKAGE...]: those are wanted beside the list's.
prepare_root() {
    local missing
    if [[ ! -d $ROOT ]]; then
        echo "Building the guest's root in $CACHE (a minute or two)" >&2
        logged root bootstrap_root
    fi
    missing=$(dpkg-query --admindir "$ROOT/var/lib/dpkg" --show | cut -f 1 | cut -d : -f 1 |
        grep -vxFf - "$LAB/packages.txt" <(printf '%s\n' "$@") -h | xargs) || true
    [[ -z $missing ]] || logged root apt_in_root "apt-get install -y --no-install-recommends $missing"
}

# The name changes with the configuration, so that an edit rebuilds it.
iommufd_kernel() {
    echo "$CACHE/iommufd-$(sha256sum <"$LAB/iommufd.config" | cut -c 1-12).vmlinuz"
}

# shellcheck disable=SC2016 # expanded in the root
build_kernel() {
    local tree=$CACHE/linux
    rm -rf "$tree" && mkdir "$tree" &&
        apt_in_root 'cd /tmp; apt-get download linux-source-$(ls /usr/lib/modules | cut -d . -f 1,2)' &&
        dpkg-deb --fsys-tarfile "$ROOT"/tmp/linux-source-*.deb |
        tar -xO --wildcards './usr/src/linux-source-*.tar.xz' |
            tar -xJ -C "$tree" --strip-components=1 &&
        as_root rm "$ROOT"/tmp/linux-source-*.deb &&
        make -C "$tree" tinyconfig &&
        cat "$LAB/iommufd.config" >>"$tree/.config" &&
        make -C "$tree" olddefconfig &&
        ! grep '=y$' "$LAB/iommufd.config" | grep -vxFf "$tree/.config" &&
        make -C "$tree" -j "$(nproc)" bzImage &&
        mv "$tree/arch/x86/boot/bzImage" "$(iommufd_kernel)" &&
        rm -rf "$tree"
}

prepare_kernel() {
    [[ ! -f $(iommufd_kernel) ]] || return 0
    echo "Building a kernel with iommufd from Debian's source (about six minutes)" >&2
    logged kernel build_kernel
}

# prepare root|kernel [ARGUMENT...]: builds that part if it is missing. Other runs wait their turn.
prepare() {
    mkdir -p "$CACHE"
    { flock 9 && "prepare_$1" "${@:2}"; } 9>"$CACHE/$1.lock"
}

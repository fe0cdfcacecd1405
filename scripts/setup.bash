# Installs missing Debian packages and builds, for the scripts that source this file.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
PATH=$PATH:/usr/sbin:/sbin

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# install_packages LIST...: installs what is missing of the named lists in scripts/packages/.
install_packages() {
    local list package missing=()
    for list in "$@"; do
        while read -r package _; do
            [[ -z $package || $package == \#* ]] || is_installed "$package" || missing+=("$package")
        done <"scripts/packages/$list.txt"
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    as_root "${apt[@]}" update >&2
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints the lists that the build and the quick tests need: all but the heavy ones.
basic_lists() {
    basename -s .txt scripts/packages/*.txt | grep -Evx 'applications|bench|package|lab|lint|coverage|fuzz'
}

# configure FOLDER [MESON OPTION...]
configure() {
    local again=() log
    [[ ! -f $1/build.ninja ]] || again=(--reconfigure)
    # scripts/demo leaves the tests out.
    log=$(meson setup "${again[@]}" -Dtests=true "$@" 2>&1) && return
    echo "$log" >&2
    return 1
}

# build FOLDER [MESON OPTION...]
build() {
    configure "$@" || return
    echo "Building in $1" >&2
    ninja -C "$1" --quiet >&2
}

# rnic, installed away from the checkout. The guest's systemd check installs the package for real.

load ../support/helpers

# works_from PREFIX: the programs there run a ping-pong, with nothing from the build folder.
works_from() {
    PATH=$1/bin:/usr/bin:/bin
    rnic_pair ibv_rc_pingpong -g 0 -e -c -n 100
    grep -q '100 iters in' client.log
    [[ $(rnicctl run printenv LD_PRELOAD) == "$1"/lib*/rnic/lib*.so* ]]
    rnicctl run rnicctl selftest rnic0
    for page in rnicctl rnicd rnicd.conf rnic-adapter; do
        man -M "$1/share/man" -w "$page"
    done
}

@test "the Debian package runs a ping-pong, and keeps its libibverbs to itself" {
    need dpkg-buildpackage dh
    deb=$("$BATS_TEST_DIRNAME/build-deb")
    [[ $(dpkg-deb --field "$deb" Version) == "$(rnicctl --version | cut -d ' ' -f 2)" ]]
    dpkg-deb --raw-extract "$deb" root
    [[ ! -e root/DEBIAN/shlibs && -z $(find root -name 'libibverbs*' ! -path '*/rnic/*') ]]
    ls root/usr/share/{bash-completion/completions/rnicctl,zsh/vendor-completions/_rnicctl} \
        root/usr/share/{fish/vendor_completions.d/rnicctl.fish,rnic/schema.json}
    works_from "$PWD/root/usr"
}

@test "a clone makes a release archive, which installs, runs a ping-pong and links the example" {
    git clone --quiet "file://$RNIC_SOURCE" clone
    meson setup clone/build clone -Dtests=false
    meson dist -C clone/build --no-tests --formats gztar
    mkdir release
    tar -xf clone/build/meson-dist/rnic-*.tar.gz -C release --strip-components=1
    diff -r --exclude=.git --exclude=build clone release
    meson setup release/build release -Dtests=false --buildtype=plain --prefix="$PWD/prefix"
    ninja -C release/build --quiet
    meson install -C release/build --quiet
    rm -rf clone release
    works_from "$PWD/prefix"

    read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find prefix -name rnic.pc)") pkg-config --cflags --libs rnic)
    cc -o example prefix/share/doc/rnic/examples/{send_receive,loopback}.c "${flags[@]}"
    hold_daemon
    contains "$(./example linked)" linked
}

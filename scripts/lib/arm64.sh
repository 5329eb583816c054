# shellcheck shell=bash
# The cross-build for arm64, in build-arm64/. It is used from the project's root, after packages.sh.

build=$PWD/build-arm64
sysroot=$build/sysroot
libraries=(libstdc++-12-dev libboost-dev libspdlog-dev libfmt-dev nlohmann-json3-dev libtomlplusplus-dev libcli11-dev
    catch2 libsystemd-dev libcap-dev libmuparser-dev libncurses-dev prometheus-cpp-dev
    zlib1g-dev libsimdjson-dev libhiredis-dev libpfm4-dev)

# unpack_arm64 FOLDER PACKAGE... unpacks arm64 packages, with what they depend on. An apt with a state of its own
# fetches them, so this machine's packages stay as they are.
unpack_arm64() {
    local into=$1 state=$1.apt package
    shift
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true)
    mkdir -p "$state"/{lists,archives}/partial "$into"
    touch "$state/status"
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$into"; done
    rm -rf "$state"
}

make_sysroot() {
    local link
    rm -rf "$sysroot"
    unpack_arm64 "$sysroot" "${libraries[@]}"
    find "$sysroot" -lname '/*' | while read -r link; do ln -sfn "$sysroot$(readlink "$link")" "$link"; done
    echo "${libraries[*]}" >"$sysroot/.packages"
}

# build_arm64 TARGET... puts each program in $build/bin/NAME.arm64. JOBS limits the compilers that run at once.
build_arm64() {
    install_packages g++-aarch64-linux-gnu cmake ninja-build pkg-config
    [[ $(cat "$sysroot/.packages" 2>/dev/null) == "${libraries[*]}" ]] || make_sysroot
    [[ -f $build/build.ninja ]] || cmake -S . -B "$build" -G Ninja --toolchain cmake/arm64.cmake --log-level=WARNING \
        -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
    cmake --build "$build" --parallel "${JOBS:-$(nproc)}" --target "$@"
}

#!/usr/bin/env bash
# The checks of scripts/test-install. It runs in a mount namespace of its own, in a folder that has the unpacked
# packages, the moved installation and the outside project. Its arguments are the folders to hide.
set -euo pipefail

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

check_programs() {
    local prefix=$1
    "$prefix/bin/perfcore" --emulate grace stat -x, -o counts -- sleep 0.2 2>notes || fail "$(cat notes)"
    grep -Eq '^[1-9][0-9]*,.*nvidia_scf_pmu' counts || fail "perfcore stat counted nothing: $(cat counts)"
    "$prefix/bin/perfcore" --emulate grace exec -- cat /proc/self/maps >mapped 2>notes || fail "$(cat notes)"
    grep -Fq "$prefix/lib/perfcore/libperfcore-preload.so" mapped || fail "perfcore exec preloaded nothing"
}

# check_reader PREFIX COMMAND...
check_reader() {
    local prefix=$1 daemon said
    shift
    exec {daemon}< <(exec setpriv --pdeathsig TERM "$prefix/bin/perfcored" --private --emulate generic --clock manual \
        --socket "$PWD/sock")
    read -r -u "$daemon" said
    said=$(PERFCORE_SOCKET=$PWD/sock "$@")
    kill $!
    wait $!
    [[ $said == $'12345\nENOENT' ]] || fail "$* printed: $said"
}

check_library() {
    local prefix=$1 flags
    rm -rf outside-build
    cmake -S outside -B outside-build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build outside-build >/dev/null
    check_reader "$prefix" outside-build/read-counter

    local -x PKG_CONFIG_LIBDIR
    PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix" -name perfcore.pc)")
    read -ra flags < <(pkg-config --cflags --libs perfcore)
    c++ -std=c++20 outside/read_counter.cpp "${flags[@]}" -o read-counter
    check_reader "$prefix" env LD_LIBRARY_PATH="$(pkg-config --variable=libdir perfcore)" ./read-counter
}

# example_in PREFIX PAGE LANGUAGE NUMBER prints one of an installed page's examples.
example_in() {
    awk -v opening="\`\`\`$3" -v wanted="$4" '/^```/ { inside = $0 == opening && ++seen == wanted; next } inside' \
        "$1/share/doc/perfcored/docs/$2"
}

check_c_and_python() {
    local prefix=$1 flags
    local -x PKG_CONFIG_LIBDIR PATH=$prefix/bin:$PATH PYTHONPATH=$prefix/lib/python3/dist-packages
    PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix" -name perfcore.pc)")
    read -ra flags < <(pkg-config --cflags --libs perfcore)
    example_in "$prefix" c.md c 1 >region.c
    cc -std=c99 -pedantic -Wall -Wextra -Werror region.c "${flags[@]}" -o region
    # exec starts a private daemon, and tells its command the socket.
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir perfcore) perfcore exec -- ./region >counts 2>notes || fail "$(cat notes)"
    grep -Eq '^[1-9][0-9]* faults in [1-9]' counts || fail "the C example printed: $(cat counts)"

    example_in "$prefix" python.md python 3 >test_example.py
    /usr/bin/python3 -B -m pytest -p no:cacheprovider test_example.py >tested || fail "$(cat tested)"
    [[ -f $PYTHONPATH/perfcore/py.typed ]] || fail "the Python package is not marked as typed"
}

check_plugin() {
    local prefix=$1
    local -x PATH=$prefix/bin:$PATH
    rm -rf mailbox
    (
        umask 022
        cp -r "$prefix/share/doc/perfcored/examples/plugin" mailbox
        cd mailbox
        # These are the tutorial's own commands.
        for block in 1 2 3; do example_in "$prefix" plugins.md sh "$block"; done >tutorial.sh
        CMAKE_PREFIX_PATH=$prefix bash -e tutorial.sh >said 2>&1 || fail "$(cat said)"
        grep -q 'All tests passed' said || fail "the contract suite said: $(cat said)"
        [[ $(grep -Ec '^ +[1-9][0-9]* .*mailbox_0/' said) == 3 ]] || fail "the plug-in counted: $(cat said)"
    )
}

completions() {
    COMP_WORDS=("$@")
    COMP_CWORD=$(($# - 1))
    _perfcore "$1" "${COMP_WORDS[-1]}" || true
    printf '%s\n' "${COMPREPLY[@]}"
}

# check_options MANUAL_TEXT COMMAND...
check_options() {
    local manual=$1 completed option options
    shift
    completed=$(completions "$@" -)
    options=$("$@" --help | grep -Eo '^ {1,6}-[^ ]+' | tr -s ', ' '\n')
    [[ $options == *--help* ]] || fail "$* --help lists no options"
    for option in $options; do
        option=${option%%\{*}
        grep -Fqx -e "$option" <<<"$completed" || fail "$* $option is not completed"
        [[ $option == -h || $option == --help ]] || grep -Eq -e "(^| )$option([ ,]|\$)" <<<"$manual" ||
            fail "$* $option is not in the man page"
    done
}

check_manuals() {
    local prefix=$1 command commands
    local -x PATH=$prefix/bin:$PATH MANPATH=$prefix/share/man MANWIDTH=200 LC_ALL=C
    # shellcheck source=packaging/completion.bash
    source "$prefix/share/bash-completion/completions/perfcore"
    man perfcore >perfcore.txt
    check_options "$(man perfcored)" perfcored
    check_options "$(sed -n '/^OPTIONS/,/^[A-Z]/p' perfcore.txt)" perfcore
    commands=$(completions perfcore '')
    [[ $commands == *stat* ]] || fail "no commands are completed"
    for command in $commands; do
        grep -qx "PERFCORE ${command^^}" perfcore.txt || fail "perfcore $command is not in the man page"
        check_options "$(sed -n "/^PERFCORE ${command^^}\$/,/^[A-Z]/p" perfcore.txt)" perfcore "$command"
    done
    [[ $(completions perfcore --emulate gra | sort | xargs) == "grace grace-cpu" ]] || fail "machines are not completed"
    [[ $(completions perfcore --emulate grace status --j) == --json ]] || fail "a value is taken for a command"
    [[ $(completions perfcored --clock m) == manual ]] || fail "choices are not completed"
    man 5 perfcored.toml | grep -F write_limit >/dev/null || fail "perfcored.toml has no man page"
}

check_package() {
    local file config=deb/etc/perfcored/perfcored.toml
    grep -qx /etc/perfcored/perfcored.toml perfcored.control/conffiles || fail "the configuration is no conffile"
    grep -q '^Depends:.*libsystemd0' perfcored.control/control || fail "the package does not depend on its libraries"
    grep -Eq '^libperfcore ([0-9.]+) libperfcore\1 ' libperfcore[0-9]*.control/shlibs || fail "shlibs is wrong"
    grep -q ldconfig libperfcore[0-9]*.control/triggers || fail "the library does not trigger ldconfig"
    for file in *.control; do
        gzip --test "deb/usr/share/doc/${file%.control}/changelog.Debian.gz"
        [[ -s deb/usr/share/doc/${file%.control}/copyright ]] || fail "${file%.control} has no copyright file"
    done
    grep -qx ExecStart=/usr/bin/perfcored deb/usr/lib/systemd/system/perfcored.service || fail "the unit is wrong"
    for file in lib/systemd/system/perfcored.socket lib/sysusers.d/perfcored.conf \
        share/doc/perfcored/{proto/schema.json,config/policies/thunderx2-spread.toml}; do
        [[ -s deb/usr/$file ]] || fail "the package lacks $file"
    done

    # Every example in the shipped configuration is valid once it is uncommented.
    sed -E 's/^#([^ ])/\1/' "$config" >uncommented.toml
    for file in "$config" uncommented.toml; do
        deb/usr/bin/perfcored --emulate thunderx2 --config "$file" --check >/dev/null
    done
}

for folder; do mount -t tmpfs hidden "$folder"; done

check_package
check_manuals "$PWD/deb/usr"
grep -Fqx "ExecStart=\"$PWD/first prefix/bin/perfcored\"" moved/lib/systemd/system/perfcored.service ||
    fail "the unit does not follow the prefix"
for prefix in "$PWD/deb/usr" "$PWD/moved"; do
    check_programs "$prefix"
    check_library "$prefix"
    check_c_and_python "$prefix"
done
if [[ -O / ]]; then
    check_plugin "$PWD/deb/usr"
else
    echo "SKIPPED the plug-in, which needs root: in this namespace the folders above it are another user's." >&2
fi
echo "The packages and the installation work."

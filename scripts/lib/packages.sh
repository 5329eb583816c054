# shellcheck shell=bash

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian; make sure that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Unpacks Debian packages into a folder. To install them would change the boot menu or start a service.
unpack_packages() {
    local into=$1 debs deb
    shift
    debs=$(mktemp -d "$into.debs.XXXXXX")
    (cd "$debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" >&2)
    for deb in "$debs"/*.deb; do dpkg-deb --extract "$deb" "$into"; done
    rm -r "$debs"
}

# cached NAME COMMAND... prints a folder of the cache. The first time, COMMAND is given a new path to fill.
cached() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/perfcored/$1
    shift
    if [[ ! -d $folder ]]; then
        echo "Preparing $folder" >&2
        as_root apt-get update -qq >&2
        mkdir -p "$(dirname "$folder")"
        (
            set -e
            scratch=$(mktemp -d "$folder.XXXXXX")
            trap 'rm -rf "$scratch"' EXIT
            "$1" "$scratch/tree" "${@:2}" >&2
            mv --no-target-directory "$scratch/tree" "$folder"
        )
    fi
    if [[ ! -d $folder ]]; then
        echo "Cannot prepare $folder; it takes Debian 12's archive, with bookworm-security." >&2
        return 1
    fi
    echo "$folder"
}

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

# Prints a cached folder that has the files of a Debian package, or of the kernel that a meta-package stands for.
# To install it would change the boot menu or start a service.
unpacked_package() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/perfcored/$1 kernel scratch
    if [[ ! -d $folder ]]; then
        echo "Unpacking $1 into $folder" >&2
        as_root apt-get update -qq >&2
        kernel=$(apt-cache depends "$1" | awk '/Depends: linux-image-/ { print $2 }')
        mkdir -p "$(dirname "$folder")"
        scratch=$(mktemp -d "$folder.XXXXXX")
        (cd "$scratch" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${kernel:-$1}" >&2 &&
            dpkg-deb --extract ./*.deb tree) && mv --no-target-directory "$scratch/tree" "$folder"
        rm -rf "$scratch"
    fi
    if [[ ! -d $folder ]]; then
        echo "Cannot get $1; it takes Debian 12's archive, with bookworm-security." >&2
        return 1
    fi
    echo "$folder"
}

# Shared by setup and test: install system packages, saying which, and find a Python.

say() { printf '==> %s\n' "$*"; }
die() { printf '%s: %s\n' "$0" "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        die "there is no sudo here; run this as root, then try again: $*"
    fi
}

install_packages() {
    [ $# -gt 0 ] || return 0
    say "Installing system packages: $*"
    if has apt-get; then
        as_root sh -c 'apt-get -qq update &&
            DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y "$@" >/dev/null' sh "$@"
    elif has dnf; then
        as_root dnf -q -y install "$@"
    elif has pacman; then
        as_root pacman -S --needed --noconfirm "$@"
    elif has zypper; then
        as_root zypper -q -n install "$@"
    elif has apk; then
        as_root apk add "$@"
    else
        die "install these with your package manager, then try again: $*"
    fi
}

# The system's own comes first: every user can run it, and no version manager can take it away.
find_python() {
    for candidate in /usr/bin/python3 /usr/bin/python3.1[1-9] python3 python3.14 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            python=$candidate
            return 0
        fi
    done
    return 1
}

# Where the default Python is too old (Ubuntu 22.04, RHEL 9, openSUSE Leap), a later one has its own name.
python_packages() {
    if has apt-get; then
        as_root apt-get -qq update >&2
        default=$(LC_ALL=C apt-cache policy python3 | sed -n 's/^ *Candidate: 3\.\([0-9]*\).*/\1/p')
        if [ "${default:-11}" -ge 11 ]; then echo python3 python3-venv; else echo python3.11 python3.11-venv; fi
    elif has dnf; then
        for name in python3.12 python3.11; do
            if dnf -q list "$name" >/dev/null 2>&1; then echo "$name" && return; fi
        done
        echo python3
    elif has zypper; then
        echo python311
    else
        echo python3
    fi
}

install_essentials() {
    [ "$(uname -s)" = Linux ] || die "corral needs Linux; use a container or a virtual machine"
    missing=
    has bwrap || missing="$missing bubblewrap"
    has git || missing="$missing git"
    has bash || missing="$missing bash"
    find_python || missing="$missing $(python_packages)"
    # shellcheck disable=SC2086
    install_packages $missing
    find_python || die "corral needs Python 3.11 or later, with its venv module; install one and try again"
}

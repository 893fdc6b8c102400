# Shared by the top-level scripts, which run it from the root of the checkout.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/lightbench

# Installs whichever Debian packages of the named lists (such as build, test or lint) are missing.
install_packages() {
    local list package missing=() as_root=()
    for list in "$@"; do
        for package in $(<"scripts/packages-$list.txt"); do
            # Debian 12's default Boost is too old; in later releases the default is the one to take.
            [[ $package != libboost1.81-dev ]] || grep -qx VERSION_CODENAME=bookworm /etc/os-release || package=libboost-dev
            [[ $package != clang-22 ]] || ! command -v clang++-19 >/dev/null || apt-cache show clang-22 &>/dev/null || continue
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    # Debian 12 has clang 22 only among its security updates, which a minimal system does not list.
    apt-cache show clang-22 &>/dev/null || missing=("${missing[@]/#clang-22/clang-19}")
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
}

# Builds the named target. The rest of the arguments are for configuring.
build() {
    local fresh=()
    # CMake keeps the compiler that a folder was first configured with.
    [[ ${CXX:-} ]] || grep -qs '^CMAKE_CXX_COMPILER:.*clang' build/CMakeCache.txt || fresh=(--fresh)
    cmake -S . -B build -G Ninja --log-level=WARNING "${fresh[@]}" "${@:2}"
    # A compiler can take most of a gigabyte.
    local by_memory=$(($(awk '/MemTotal/ {print $2}' /proc/meminfo) / 1000000)) cores=$(nproc)
    cmake --build build --target "$1" -j $((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))
}

# Puts a program that Debian lacks on the path, from conda-forge. Without micromamba it does nothing.
from_conda_forge() {
    local name=${1%%=*} folder=$cache/${1/=/-}
    command -v micromamba >/dev/null || return 0
    [[ -x $folder/bin/$name ]] || micromamba create -y -q -p "$folder" -c conda-forge "$1"
    export PATH=$PATH:$folder/bin
}

# Puts the tests' Python packages on the path.
python_environment() {
    local folder=$cache/venv
    [[ -x $folder/bin/pip ]] || /usr/bin/python3 -m venv "$folder"
    local stamp=$folder/installed-$(sha256sum <tests/requirements.txt | cut -c1-16)
    [[ -e $stamp ]] || { "$folder/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt && touch "$stamp"; }
    export PATH=$folder/bin:$PATH
}

# Functions that install toolchains and peers (the third-party programs that tests check against).
# The other scripts source this file.

peers=${RUNTIME_EVENTS_PEERS:-$HOME/.cache/runtime-events-peers}
mkdir -p "$peers"
peers=$(cd "$peers" && pwd)
export RUNTIME_EVENTS_PEERS=$peers

say() { echo "${0##*/}: $*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# debian PACKAGE CHECK...: installs PACKAGE unless the command CHECK succeeds.
debian() {
    local package=$1 sudo=()
    shift
    "$@" >/dev/null 2>&1 && return
    have apt-get || fail "there is no apt-get: install $package with your package manager, then run this again"
    if [ "$(id -u)" != 0 ]; then
        have sudo || fail "run \`apt-get install $package\` as root, then run this again"
        sudo=(sudo)
    fi
    say "installing $package"
    # `.ci/run` installs the peers in the background, and a second apt-get would fail, not wait.
    local apt=(flock "$peers/apt.lock" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q)
    [ -n "${apt_updated:-}" ] || "${apt[@]}" update
    apt_updated=1
    "${apt[@]}" install -y --no-install-recommends "$package"
}

# conda FOLDER PACKAGE=VERSION...: installs conda-forge's packages in $peers/FOLDER.
conda() {
    local folder=$peers/$1 package missing=
    shift
    for package; do compgen -G "$folder/conda-meta/${package/=/-}-*.json" >/dev/null || missing=1; done
    [ -n "$missing" ] || return 0
    have micromamba || fail "$1 comes from conda-forge: install micromamba and put it on PATH, then run this again"
    say "installing $*"
    micromamba create -y -q -p "$folder" -c conda-forge "$@"
}

# cross_toolchain: installs a Rust that has the standard libraries of the other platforms.
cross_toolchain() {
    conda rust-cross rust=1.94.0 \
        rust-std-{aarch64-apple-darwin,x86_64-pc-windows-msvc,aarch64-unknown-linux-gnu,wasm32-unknown-unknown}=1.94.0
}

# pypi NAME: installs NAME in the virtual environment $peers/NAME.
pypi() {
    "$peers/$1/bin/python" -c "import $1" 2>/dev/null && return
    say "installing $1"
    python3 -m venv "$peers/$1"
    "$peers/$1/bin/python" -m pip install --quiet --disable-pip-version-check "$1"
}

# report_tools: installs Node, and the packages that build, check and test the HTML report.
report_tools() (
    # `.ci/run` also calls this in the background, with the other peers.
    exec 9>"$peers/node.lock" && flock 9
    conda node nodejs=22.22.3
    local stamp=report/node_modules/installed-lock.json
    cmp -s report/package-lock.json "$stamp" && exit
    say "installing the report's packages"
    (cd report && PATH=$peers/node/bin:$PATH npm ci --silent --ignore-scripts)
    cp report/package-lock.json "$stamp"
)

# shellcheck shell=bash
# Shared by the scripts beside this one.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, so that every clone shares what was slow to get.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/clinch/tools
export root tools

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*" && exit 1; }
have() { command -v "$1" >/dev/null; }

# sha BITS [FILE...]: prints SHA-2 digests. A small Linux has no shasum, and macOS may have nothing else.
sha() {
  if have "sha$1sum"; then "sha$1sum" "${@:2}"; else shasum -a "$@"; fi
}

# verify BITS DIGEST FILE: whether FILE has that SHA-2 digest.
verify() {
  local actual
  actual=$(sha "$1" <"$3")
  [[ ${actual%% *} == "$2" ]]
}

# apt_install PACKAGE...: installs Debian packages where that needs no password, else names them.
apt_install() {
  (($#)) || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
  have apt-get || die "install your system's equivalents of these Debian packages, then try again: $*"
  "${as_root[@]}" true 2>/dev/null || die "system packages are missing; run: sudo apt-get install $*"
  say "Installing system packages: $*"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# conda_install NAME SPEC: installs a conda-forge package under $tools/NAME, once, and puts it on PATH.
conda_install() {
  local prefix=$tools/$1 client
  if [[ ! -x $prefix/bin/$1 ]]; then
    client=$(type -P micromamba mamba conda | head -n 1) || true
    [[ $client ]] || die "$2 is needed: put it on PATH, or install micromamba, mamba or conda to have it fetched"
    say "Installing $2 from conda-forge"
    rm -rf "$prefix"
    "$client" create -q -y -p "$prefix" --override-channels -c conda-forge "$2" >/dev/null
  fi
  PATH=$prefix/bin:$PATH
}

# cargo_release COMMAND ARG...: with OpenSSL linked in, so that the binary runs on a system without it
# and no start pays for loading it. Left to pkg-config, a library under /usr is never linked so.
cargo_release() {
  local settings=(OPENSSL_STATIC=1)
  [[ $(uname) != Linux ]] || settings+=(
    "OPENSSL_LIB_DIR=$(pkg-config --variable=libdir openssl)"
    "OPENSSL_INCLUDE_DIR=$(pkg-config --variable=includedir openssl)"
  )
  env "${settings[@]}" cargo "$1" --locked --release "${@:2}"
}

have_node() {
  have npm && node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

# npm_install FOLDER: installs what its lock file pins, unless that is already done. The record is
# written last, so that neither an interrupted install nor the demo's lone package passes for one.
npm_install() {
  local lock=$root/$1/package-lock.json record=$root/$1/node_modules/.installed-lock.json
  if cmp -s "$lock" "$record"; then return; fi
  say "Installing the npm packages of $1"
  rm -f "$record"
  (cd "$root/$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
  cp "$lock" "$record"
}

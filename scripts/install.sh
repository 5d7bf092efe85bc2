#!/bin/sh
# Installs clinch from its release archive, or builds it if there is none. The action runs this too.
# It stands alone and calls `main` last, so that it can be piped into `sh`, and does nothing if cut short.
set -eu

# scripts/dist-installer fills these in.
releases=
version=
# The oldest that the archives run on. scripts/check-linkage holds them to it.
glibc=2.35

usage() {
  cat <<END
Installs clinch from its release archive, or builds it if there is none.

Usage: install.sh [OPTIONS]

  --to FOLDER      Where to put the binary [default: ~/.local/bin]
  --version X.Y.Z  The release to install [default: ${version:-that of --source}]
  --sha256 DIGEST  Accept only the archive that has this SHA-256
  --releases URL   Where the vX.Y.Z folders are${releases:+ [default: $releases]}
  --source FOLDER  Install this checkout: take only an archive that was built from the same source
  --no-build       Exit with 3 if there is no archive
  --build          Build even if there is one
END
}

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*" && exit 1; }
misuse() { say "error: $*; see install.sh --help" && exit 2; }
have() { command -v "$1" >/dev/null; }
matches() { [ "$(expr "x$1" : "x$2\$")" != 0 ]; }
absolute() { case $1 in /*) printf '%s\n' "$1" ;; *) printf '%s\n' "$PWD/$1" ;; esac; }

read_options() {
  to='' pinned='' source='' asked='' mode=either
  while [ $# -gt 0 ]; do
    option=$1 && shift
    case $option in
      -h | --help) usage && exit ;;
      --build | --no-build) mode=${option#--} && continue ;;
      --*=*) value=${option#*=} option=${option%%=*} ;;
      *) value=${1:-} && shift $(($# > 0)) ;;
    esac
    case $option in
      --to) to=$(absolute "$value") ;;
      --version) asked=${value#v} ;;
      --sha256) pinned=$(printf %s "$value" | tr A-F a-f) ;;
      --releases) releases=${value%/} ;;
      --source) source=$(absolute "$value") ;;
      *) misuse "there is no option $option" ;;
    esac
    [ "$value" ] || misuse "$option needs a value"
  done
  [ "$to" ] || to=${HOME:?is not set, so give --to}/.local/bin
}

check_options() {
  version=${asked:-$version}
  if [ "$source" ]; then
    [ -f "$source/scripts/source-digest" ] || misuse "$source is not a checkout of clinch"
    version=$(sed -n 's/^version = "\(.*\)".*/\1/p' "$source/Cargo.toml")
    [ "${asked:-$version}" = "$version" ] || misuse "$source has version $version, not $asked"
  elif [ -z "$releases" ] || [ -z "$version" ]; then
    misuse "this copy belongs to no release, so give --releases and --version, or --source"
  fi
  matches "$version" '[0-9][0-9A-Za-z.+-]*' || misuse "'$version' is not a version, such as 1.2.3"
  [ -z "$pinned" ] || matches "$pinned" '[0-9a-f]\{64\}' || misuse "--sha256 takes 64 hexadecimal digits"
  [ -z "$pinned" ] || [ "$mode" != build ] || misuse "--sha256 is for an archive, and --build takes none"

  # A checksum from the same server proves nothing if both can be changed on the way.
  protocols='=https'
  if matches "$releases/" 'http://127\.0\.0\.1:[0-9]*/.*' || matches "$releases/" 'http://localhost:[0-9]*/.*'; then
    protocols='=http,https'
  elif [ "$releases" ] && ! matches "$releases" 'https://..*'; then
    misuse "--releases takes an https URL"
  fi
}

# Prints Rust's name for this system, or nothing if no archive could run on it.
host_target() {
  cpu=$(uname -m | sed 's/^arm64$/aarch64/')
  case $(uname -s) in
    Darwin) echo "$cpu-apple-darwin" ;;
    Linux)
      found=$(getconf GNU_LIBC_VERSION 2>/dev/null) || return 0
      oldest=$(printf '%s\n' "$glibc" "${found#glibc }" | sort -V | head -n 1)
      [ "$oldest" != "$glibc" ] || echo "$cpu-unknown-linux-gnu"
      ;;
  esac
}

# download NAME: saves a file of the release in $work. Only a 404 is false; any other failure is fatal.
download() {
  have curl || die "curl is needed; install it and try again"
  status=$(curl --disable --silent --show-error --location --globoff --proto "$protocols" --retry 2 \
    --connect-timeout 20 --speed-time 60 --write-out '%{http_code}' --output "$work/$1" "$releases/v$version/$1") ||
    die "cannot download $1; check the network and try again"
  case $status in
    200) ;;
    404) return 1 ;;
    *) die "cannot download $1: the server answered $status; try again later" ;;
  esac
}

sha256() {
  if have sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# fetch NAME: verifies NAME.tar.gz and unpacks it as $work/NAME. False only if the release has no trace of it.
fetch() {
  archive=$1.tar.gz
  if [ "$pinned" ]; then
    expected=$pinned
  elif download "$archive.sha256"; then
    expected=$(awk 'NR == 1 { print tolower(substr($1, 1, 64)) }' "$work/$archive.sha256")
    matches "$expected" '[0-9a-f]\{64\}' || die "$archive.sha256 is not a checksum; check the address of the releases"
  elif download "$archive"; then
    die "the release has no $archive.sha256 to verify $archive with; give its checksum with --sha256"
  else
    return 1
  fi
  say "Downloading $archive"
  download "$archive" || die "$archive has a checksum, but the release lacks it; check the version, or try again later"
  actual=$(sha256 "$work/$archive")
  [ "$actual" = "$expected" ] ||
    die "$archive has the SHA-256 $actual, not $expected, so it is damaged or was replaced; try again, and report it if this lasts"
  if ! tar -xzf "$work/$archive" -C "$work" --no-same-owner || [ ! -d "$work/$1" ]; then
    die "cannot unpack $archive in $work; check that there is room, or set TMPDIR"
  fi
}

# Sets $binary, or else says in $absence why there is no archive.
take_archive() {
  target=$(host_target)
  name=clinch-$version-$target
  if [ -z "$releases" ]; then
    absence="no address of releases is known"
  elif [ -z "$target" ]; then
    absence="the archives need macOS, or Linux with glibc $glibc or later"
  elif ! fetch "$name"; then
    absence="no $name.tar.gz is published"
  else
    binary=$work/$name/clinch
    [ "$source" ] || return 0
    # The commits after a release have its version too.
    digest=$("$source/scripts/source-digest")
    if [ "$digest" != "$(cat "$work/$name/SOURCE-DIGEST" 2>/dev/null)" ]; then
      binary='' absence="release $version was built from other source than $source"
    fi
  fi
}

build() {
  if [ -z "$source" ]; then
    fetch "clinch-$version-source" || die "release $version has no source to build either; check the version"
    source=$work/clinch-$version-source
  fi
  say "Building clinch $version, which takes 20 minutes or more"
  # rustup and cargo obey files in the current folder, which in CI may be a stranger's.
  cd "$source"
  CARGO_TARGET_DIR=$(absolute "${CARGO_TARGET_DIR:-target}")
  export CARGO_TARGET_DIR
  { scripts/bootstrap && cargo build --locked --release; } </dev/null >&2 || die "the build failed; see above"
  binary=$CARGO_TARGET_DIR/release/clinch
}

# Tries the binary beside its destination, so that one rename replaces the old one, and only with one that runs.
put_in_place() {
  cp "$binary" "$staged" || die "cannot copy clinch to $to"
  chmod 755 "$staged"
  installed=$("$staged" --version </dev/null) || die "the binary does not run on this system; try --build"
  [ "$installed" = "clinch $version" ] || die "the binary is not clinch $version; check the address of the releases"
  mv -f "$staged" "$to/clinch"
  say "Installed $installed in $to"
  case :$PATH: in *:"$to":*) ;; *) say "Add that folder to your PATH" ;; esac
}

main() {
  read_options "$@"
  check_options
  [ ! -d "$to/clinch" ] || die "$to/clinch is a folder; move it away, or give another --to"
  if ! mkdir -p "$to" || [ ! -w "$to" ]; then die "cannot write in $to; give another folder with --to"; fi
  work=$(mktemp -d) staged=$to/.clinch.$$ binary=''
  trap 'rm -rf "$work" "$staged"' EXIT
  trap 'exit 1' HUP INT TERM

  if [ "$mode" != build ]; then
    take_archive
    if [ -z "$binary" ]; then
      [ -z "$pinned" ] || die "--sha256 demands an archive, but $absence"
      say "There is no archive to take: $absence"
      [ "$mode" != no-build ] || exit 3
    fi
  fi
  [ "$binary" ] || build
  put_in_place
}

{ main "$@"; }

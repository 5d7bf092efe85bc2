//! What every plugin may read so that programs run: the system's, and the toolchains on `PATH`.

use std::env;
use std::path::{Path, PathBuf};

use clinch_base::files::{RealPath, children, name_of};

use super::policy::is_within;

const FOLDERS: [&str; 12] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/snap",
    "/proc",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    "/System",
];

/// The readable parts of `/usr` and `/usr/local`. Their `src` and `etc` hold applications and their secrets.
const UNDER_USR: [&str; 8] = [
    "bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share",
];

/// A name in `/etc` is readable if it starts with one of these. Opening all of `/etc` would let a
/// plugin that runs as root read `shadow` and the machine's keys.
const UNDER_ETC: [&str; 32] = [
    "bash",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "fonts",
    "gai.conf",
    "gitattributes",
    "group",
    "host.conf",
    "hostname",
    "hosts",
    "inputrc",
    "java",
    "ld-musl",
    "ld.so",
    "locale",
    "localtime",
    "magic",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "perl",
    "profile",
    "protocols",
    "python",
    "resolv.conf",
    "services",
    "terminfo",
    "timezone",
    "zsh",
    "zprofile",
];

const CERTIFICATES: [&str; 6] = [
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
];

/// What libraries look at when they start.
const PROBED: [&str; 15] = [
    "/dev/tty",
    "/etc/gcrypt",
    "/etc/gnutls",
    "/etc/gss",
    "/etc/krb5.conf",
    "/etc/machine-id",
    "/etc/netconfig",
    "/etc/pkcs11",
    "/etc/selinux",
    "/proc",
    "/run/dbus",
    "/run/nscd",
    "/run/systemd",
    "/sys",
    "/var/lib/sss",
];

/// These siblings of a `bin` folder on `PATH` are readable. Others stay closed, since they may hold
/// a project or secrets such as `~/.cargo/credentials.toml`.
const BESIDE_BIN: [&str; 11] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "versions",
    "version",
    "pyenv.d",
    "pyvenv.cfg",
    // conda's OpenSSL, without which its Node does not start.
    "ssl/openssl.cnf",
    "ssl/cacert.pem",
    "ssl/cert.pem",
];

/// Whether a path is one of the kernel's own. The policy opens parts of those for child programs,
/// which the kernel confines, and the built-in tools must not read them on a plugin's behalf.
pub fn is_for_programs_only(path: &Path) -> bool {
    is_within(path, ["/proc", "/sys", "/dev"])
}

/// Whether a program tries this path as a matter of course, and does as well without it. A refusal
/// of one is not worth the user's attention.
pub fn is_incidental(path: &Path) -> bool {
    is_within(path, PROBED) || path.iter().any(|name| name == "__pycache__")
}

/// Whether the program looks for logins in this file at every start. Advice to grant it would
/// give them away for nothing.
pub fn is_habitual(program: &str, path: &Path) -> bool {
    let readers: &[&str] = match &*name_of(path) {
        ".gitconfig" | ".npmrc" | "npmrc" => &["npm", "npx", "pnpm"],
        "wgetrc" => &["wget"],
        ".netrc" => &["git-remote-http", "pip", "python", "wget"],
        _ => &[],
    };
    readers.iter().any(|reader| program.starts_with(reader))
}

/// Lists the system's paths. Nothing is taken from a `writable` folder, where a plugin may have
/// put a link.
pub fn readable(home: &RealPath, writable: &[&Path]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = FOLDERS
        .iter()
        .chain(&CERTIFICATES)
        .map(PathBuf::from)
        .collect();
    for prefix in ["/usr", "/usr/local"] {
        paths.extend(UNDER_USR.map(|name| Path::new(prefix).join(name)));
    }
    let is_harmless = |path: &PathBuf| {
        UNDER_ETC
            .iter()
            .any(|start| name_of(path).starts_with(start))
    };
    paths.extend(children(Path::new("/etc")).into_iter().filter(is_harmless));

    let listed =
        |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let mut chosen = [
        "LD_LIBRARY_PATH",
        "NODE_EXTRA_CA_CERTS",
        "SSL_CERT_DIR",
        "SSL_CERT_FILE",
    ]
    .map(listed)
    .concat();
    for folder in listed("PATH") {
        if !is_within(&folder, &paths) {
            chosen.extend(toolchain(folder, home));
        }
    }
    chosen.retain(|path| path.is_absolute() && !is_within(path, writable));
    chosen.sort();
    chosen.dedup();
    let real = chosen
        .iter()
        .filter(|path| path.exists())
        .filter_map(|path| path.canonicalize().ok());
    paths.extend(real.filter(|path| !home.starts_with(path)));
    paths.retain(|path| path.to_str().is_some());
    paths
}

fn toolchain(folder: PathBuf, home: &Path) -> Vec<PathBuf> {
    let is_bin = matches!(&*name_of(&folder), "bin" | "sbin" | "shims");
    let Some(prefix) = folder.parent().filter(|_| is_bin) else {
        return vec![folder];
    };
    let shared = ["/opt", "/usr/local", "/home/linuxbrew"];
    if shared
        .iter()
        .any(|root| prefix.starts_with(root) && prefix != Path::new(root))
        && !home.starts_with(prefix)
        && !folder.join("rustup").exists()
    {
        return vec![prefix.to_owned()];
    }
    let mut paths = BESIDE_BIN.map(|name| prefix.join(name)).to_vec();
    // `~/.local/share` is every application's data.
    if prefix != home && !prefix.ends_with(".local") {
        paths.push(prefix.join("share"));
    }
    // pyenv and its kin list their plugins at every start.
    if folder.ends_with("shims") {
        paths.push(prefix.join("plugins"));
    }
    if folder.join("rustup").exists() {
        let toolchains = env::var_os("RUSTUP_HOME").map_or(home.join(".rustup"), PathBuf::from);
        paths.extend([toolchains, prefix.join("registry")]);
    }
    paths.push(folder);
    paths
}

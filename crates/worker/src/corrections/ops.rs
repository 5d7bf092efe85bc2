//! The ops that replace Deno's, and those that patches need. The build script includes this file.

use std::path::{self, Path};
use std::{fs, io};

use deno_core::{OpState, op2};
use deno_runtime::deno_fs::FileSystemRc;
use deno_runtime::deno_permissions::{CheckedPath, PermissionsContainer};

use super::ports;

deno_core::extension!(
    clinch_corrections,
    ops = [
        op_clinch_is_absent,
        op_clinch_leave_checks_to_kernel,
        op_clinch_without_links,
        ports::op_clinch_port_ready
    ],
    middleware = |op| {
        let replacement = match op.name {
            "op_node_fs_exists_sync" => op_clinch_exists(),
            "op_message_port_create_entangled" => ports::op_clinch_port_pair(),
            "op_message_port_post_message" => ports::op_clinch_port_post(),
            "op_message_port_post_message_raw" => ports::op_clinch_port_post_bytes(),
            "op_message_port_recv_message" => ports::op_clinch_port_receive(),
            "op_message_port_recv_message_sync" => ports::op_clinch_port_take(),
            _ => return op,
        };
        op.with_implementation_from(&replacement)
    },
);

/// Permissions that allow everything. A thread has them only if the kernel confines it.
pub struct KernelOnly(pub PermissionsContainer);

struct Suspended(PermissionsContainer);

/// Deno cannot see which files SQL opens. So unless everything is allowed when a database is opened,
/// it disables `ATTACH`, which `VACUUM` uses too. The kernel does see them.
#[op2(fast)]
fn op_clinch_leave_checks_to_kernel(state: &mut OpState, is_on: bool) {
    if let Some(Suspended(usual)) = state.try_take() {
        state.put(usual);
    }
    if is_on && let Some(KernelOnly(all)) = state.try_borrow() {
        let all = all.clone();
        let usual = state.take();
        state.put(Suspended(usual));
        state.put(all);
    }
}

/// The file need not exist. Deno's `realPath` would remember a refusal, and not explain the next.
#[op2]
#[string]
fn op_clinch_without_links(#[string] path: &str) -> Option<String> {
    let path = path::absolute(path).ok()?;
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let real = path.canonicalize().ok().or_else(in_real_folder)?;
    real.into_os_string().into_string().ok()
}

/// Whether `stat` would fail for want of the file, and not of a permission.
#[op2(fast)]
fn op_clinch_is_absent(state: &mut OpState, #[string] path: &str) -> bool {
    let is_missing = fs::metadata(path).is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
    // The checker and the footprint are to hear of it.
    let path = CheckedPath::unsafe_new(Path::new(path).into());
    is_missing && !state.borrow::<FileSystemRc>().exists_sync(&path)
}

/// Deno's own op throws for paths under `/proc`, `/sys` or `/dev`, but `existsSync` must never
/// throw.
#[op2(fast)]
fn op_clinch_exists(state: &mut OpState, #[string] path: &str) -> bool {
    let path = CheckedPath::unsafe_new(Path::new(path).into());
    state.borrow::<FileSystemRc>().exists_sync(&path)
}

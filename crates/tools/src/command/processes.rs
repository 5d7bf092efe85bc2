//! Ends the processes of a command that was cancelled or ran out of time.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Kills the session that a command's shell leads when it is dropped. The shell's process group
/// would not be enough, since `timeout` and job control make groups of their own.
pub struct Processes(Option<Pid>);

impl Processes {
    pub fn led_by(shell: Option<u32>) -> Self {
        Self(shell.and_then(|id| Pid::from_raw(id as i32)))
    }

    /// A command that ends by itself may leave jobs in the background.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        let Some(leader) = self.0 else { return };
        let _ = kill_process_group(leader, Signal::KILL);
        // SAFETY: this takes no pointer. rustix's would panic at a kernel thread's session of 0.
        let is_member = |id: &i32| unsafe { libc::getsid(*id) } == leader.as_raw_pid();
        let mut killed = HashSet::new();
        // One may start another between the listing and the signal.
        loop {
            let members = all_ids().into_iter().filter(is_member);
            let new = members
                .filter(|id| killed.insert(*id))
                .filter_map(Pid::from_raw);
            let sent = new.filter(|member| kill_process(*member, Signal::KILL).is_ok());
            if sent.count() == 0 {
                break;
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn all_ids() -> Vec<i32> {
    use clinch_base::files::{children, name_of};
    let entries = children("/proc".as_ref());
    entries
        .iter()
        .filter_map(|it| name_of(it).parse().ok())
        .collect()
}

#[cfg(target_os = "macos")]
fn all_ids() -> Vec<i32> {
    // Process ids have at most five digits there.
    let mut ids = vec![0; 100_000];
    let size = size_of_val(ids.as_slice()) as i32;
    // SAFETY: `size` is the buffer's length in bytes.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    ids.truncate(count.max(0) as usize);
    ids
}

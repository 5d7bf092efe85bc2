//! Ties a worker's life, and its children's, to the supervisor's.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group, setsid};

/// Takes the control socket off standard input, and kills the process group when it closes.
pub fn attach() -> io::Result<OwnedFd> {
    // A session of its own: the terminal's signals and keystrokes are not the plugin's.
    setsid()?;
    // The copy is closed on exec, so children never hold the socket.
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;

    // A stopped worker has to wake up to see that it is an orphan.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::CONT))?;

    // On a thread, because JavaScript may be in an endless loop.
    let watched = socket.try_clone()?;
    thread::Builder::new().spawn(move || {
        let mut hang_up = [PollFd::new(&watched, PollFlags::HUP)];
        while poll(&mut hang_up, None) == Err(Errno::INTR) {}
        let _ = kill_current_process_group(Signal::KILL);
    })?;
    Ok(socket)
}

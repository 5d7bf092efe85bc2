//! A pseudo-terminal, for commands that ask questions.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;

pub struct Terminal {
    screen: File,
    child: Child,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let (mut screen, mut device) = (0, 0);
        // SAFETY: it only writes the two descriptors, which nothing else then owns.
        let [screen, device] = unsafe {
            assert_eq!(
                libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), null_mut()),
                0
            );
            // A copy is closed on exec.
            [screen, device].map(|end| File::from_raw_fd(end).try_clone().unwrap())
        };
        command
            .stdin(device.try_clone().unwrap())
            .stderr(device)
            .stdout(Stdio::null());
        Self {
            screen,
            child: command.spawn().unwrap(),
        }
    }

    /// Waits for the prompt, types the answer, and returns what had been shown.
    pub fn answer(&mut self, prompt: &str, answer: &str) -> String {
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(prompt.as_bytes()) {
            let read = self.screen.read_exact(&mut byte);
            assert!(
                read.is_ok(),
                "it never asked:\n{}",
                String::from_utf8_lossy(&shown)
            );
            shown.extend(byte);
        }
        writeln!(self.screen, "{answer}").unwrap();
        String::from_utf8(shown).unwrap()
    }

    pub fn status(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

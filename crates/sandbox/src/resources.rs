//! The limits that a keeper holds its processes to.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Each applies to a process and all that it starts, together. `None` is no limit.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Resources {
    pub memory_mib: Option<u32>,
    pub processes: Option<u32>,
    /// For the private folders.
    pub disk_mib: Option<u32>,
    /// Processor time from the end of one call to the start of the next.
    pub idle_cpu: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Resource {
    Memory,
    Processes,
    Disk,
    IdleCpu,
}

impl Resources {
    /// Completes "it was stopped for ...".
    pub fn excess(&self, resource: Resource) -> String {
        let count = |limit: Option<u32>| limit.unwrap_or_default();
        match resource {
            Resource::Memory => format!(
                "using more than its limit of {} MiB of memory",
                count(self.memory_mib)
            ),
            Resource::Processes => format!(
                "running more than its limit of {} processes",
                count(self.processes)
            ),
            Resource::Disk => format!(
                "keeping more than its limit of {} MiB in its private folders",
                count(self.disk_mib)
            ),
            Resource::IdleCpu => format!(
                "using more than its limit of {} s of processor time between calls",
                self.idle_cpu.unwrap_or_default().as_secs_f64()
            ),
        }
    }
}

impl Resource {
    /// The command that raises the limit. `plugin` is quoted for a shell.
    pub fn remedy(self, plugin: &str) -> String {
        let flag = match self {
            Self::Memory => "--max-memory MIB",
            Self::Processes => "--max-processes COUNT",
            Self::Disk => "--max-disk MIB",
            Self::IdleCpu => "--max-idle-cpu SECONDS",
        };
        format!("raise that with: clinch plugin limit {plugin} {flag}")
    }
}

//! A plugin's own limits, where they differ from the defaults.

use std::str::FromStr;
use std::time::Duration;

use clinch_base::error::Phase;
use clinch_sandbox::Resources;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// The memory limit, in MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_memory: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_processes: Option<u32>,
    /// The limit for the private folders, in MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_disk: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_idle_cpu: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_timeout: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_timeout: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_timeout: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<GuardFailure>,
}

/// What becomes of a tool call when a plugin's `beforeTool` hook fails.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
pub enum GuardFailure {
    /// The call is refused
    Closed,
    /// The call goes on
    Open,
}

impl Limits {
    /// Less than this does not hold an idle runtime.
    pub const MIN_MEMORY_MIB: u32 = 64;

    /// One time limit for loading, for hooks and for tools.
    pub fn timeouts(limit: Seconds) -> Self {
        Self {
            load_timeout: Some(limit),
            hook_timeout: Some(limit),
            tool_timeout: Some(limit),
            ..Self::default()
        }
    }

    /// Fills in the limits that are not set from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            max_memory: self.max_memory.or(other.max_memory),
            max_processes: self.max_processes.or(other.max_processes),
            max_disk: self.max_disk.or(other.max_disk),
            max_idle_cpu: self.max_idle_cpu.or(other.max_idle_cpu),
            load_timeout: self.load_timeout.or(other.load_timeout),
            hook_timeout: self.hook_timeout.or(other.hook_timeout),
            tool_timeout: self.tool_timeout.or(other.tool_timeout),
            guard: self.guard.or(other.guard),
        }
    }

    pub fn resources(&self) -> Resources {
        Resources {
            memory_mib: Some(self.max_memory.unwrap_or(1024).max(Self::MIN_MEMORY_MIB)),
            processes: Some(self.max_processes.unwrap_or(256).max(1)),
            disk_mib: Some(self.max_disk.unwrap_or(4096)),
            idle_cpu: Some(
                self.max_idle_cpu
                    .map_or(Duration::from_secs(300), |it| it.0),
            ),
        }
    }

    /// How long a phase may take. `requested` is a tool's own `timeoutMs`.
    pub fn time(&self, phase: &Phase, requested: Option<Duration>) -> Duration {
        let (chosen, default) = match phase {
            Phase::Dispose => (None, 3),
            Phase::Hook(_) => (self.hook_timeout, 10),
            Phase::Load | Phase::Setup => (self.load_timeout, 30),
            _ => (self.tool_timeout, 60),
        };
        let chosen = chosen.map(|seconds| seconds.0);
        chosen.or(requested).unwrap_or(Duration::from_secs(default))
    }

    pub fn fails_open(&self) -> bool {
        self.guard == Some(GuardFailure::Open)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Seconds(pub Duration);

impl Seconds {
    pub const MAX: Self = Self(Duration::from_secs(365 * 24 * 3600));
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        match (0.001..=Self::MAX.into()).contains(&seconds) {
            true => Ok(Self(Duration::from_secs_f64(seconds))),
            false => Err("give a number of seconds, from 0.001 to a year"),
        }
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

impl From<Seconds> for f64 {
    fn from(seconds: Seconds) -> Self {
        seconds.0.as_secs_f64()
    }
}

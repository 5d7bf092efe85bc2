//! What every step of a run works with.

use clinch_base::{Error, ErrorKind};
use clinch_host::OnUpdate;
use clinch_session::Session;
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::model::Model;
use super::recording::Recorder;

pub const INTERRUPTED: &str = "the run was interrupted";

pub struct Agent<'a> {
    pub session: &'a Session,
    pub model: &'a Model<'a>,
    /// The inbox that receives the session's events.
    pub inbox: &'a Inbox,
    pub recorder: Option<&'a Recorder>,
    pub max_iterations: u32,
    /// Cancelling this aborts the run. The `afterTool` and `afterRun` hooks still see its end.
    pub interruption: CancellationToken,
    /// This receives the events that `run --json` prints.
    pub on_event: OnUpdate,
}

impl Agent<'_> {
    pub(super) async fn unless_interrupted<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.interruption.cancelled() => Err(Error::new(ErrorKind::Refused, INTERRUPTED)),
            outcome = work => outcome,
        }
    }
}

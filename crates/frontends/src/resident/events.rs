//! A resident's part in `clinch hook`: it answers one event, in time.

use std::io;
use std::pin::pin;
use std::time::Duration;

use clinch_base::{Error, ErrorKind};
use clinch_session::Session;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};

use super::protocol::{Request, Response};
use super::server::{Server, send};
use crate::hook::{Event, Responder};
use crate::live::warn_of_failures;

/// What a resident needs in order to answer an agent.
pub struct Events<'a> {
    pub responder: Responder,
    /// Gives what the next client is to show its user.
    pub take_messages: &'a dyn Fn() -> String,
}

impl Server<'_> {
    pub(super) async fn answer_event(
        &self,
        events: &Events<'_>,
        mut stream: UnixStream,
        request: &Request,
        (event, sender): (Result<Event, Error>, &str),
    ) -> io::Result<()> {
        let deadline = Instant::now() + request.time;
        let event = match event {
            Ok(event) => event,
            Err(error) => return send(&mut stream, &failed(&error)).await,
        };
        if event.ends_session() {
            self.retire();
        }
        let note = |old: Option<&Session>, new: &Session| {
            warn_of_failures(old, new);
            self.note_plugins(new);
        };
        let mut loading = pin!(self.sessions.current(Session::lacks_guard, note));
        let Ok(session) = timeout_at(deadline, &mut loading).await else {
            let sent = (events.respond(&mut stream, &event, late("load", request.time))).await;
            // The next request may then find them ready.
            let _ = loading.await;
            return sent;
        };
        let response = match session {
            _ if !(self.variables).suit(&request.variables, session.as_deref().ok()) => {
                self.retire();
                Response::Outdated
            }
            Err(error) => failed(&error),
            Ok(session) => {
                let work = timeout_at(deadline, events.answer(&session, &event, sender));
                (work.await).unwrap_or_else(|_| late("answer", request.time))
            }
        };
        events.respond(&mut stream, &event, response).await
    }
}

impl Events<'_> {
    async fn answer(&self, session: &Session, event: &Event, sender: &str) -> Response {
        let mut reply = self.responder.answer(session, event, sender).await;
        // With any other status, an agent takes standard error for the reason.
        if reply.status == 0 {
            reply.stderr += &(self.take_messages)();
        }
        Response::Done(reply)
    }

    async fn respond(
        &self,
        stream: &mut UnixStream,
        event: &Event,
        response: Response,
    ) -> io::Result<()> {
        if let Response::Failed(cause) = &response {
            let error = Error::new(ErrorKind::Refused, cause.clone());
            self.responder.note_failure(event, &error);
        }
        send(stream, &response).await
    }
}

fn failed(error: &Error) -> Response {
    let help = error.help().map(|help| format!("; {help}"));
    Response::Failed(error.to_string() + &help.unwrap_or_default())
}

fn late(work: &str, time: Duration) -> Response {
    let seconds = time.as_secs_f64();
    Response::Failed(format!(
        "the plugins did not {work} within {seconds:.0} s; `clinch log` shows what they did last"
    ))
}

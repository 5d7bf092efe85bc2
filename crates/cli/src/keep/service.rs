//! Does a command's work inside a resident, with the command's terminal.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use clinch_base::Error;
use clinch_base::dirs::Dirs;
use clinch_base::json::Text;
use clinch_frontends::resident::{Commands, Console, Opening};
use clinch_host::{HostConfig, Laziness, Tracking};
use clinch_mcp::client::Abilities;
use clinch_session::{Caller, Session, SessionConfig, User};
use clinch_store::permissions::PermissionStore;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::audience::{Audience, Member, RemoteUser};
use super::{Details, Ending, Terms, Work, garbled, parse};
use crate::approval::AtTerminal;
use crate::args::session::laziness;
use crate::commands::{call, command};
use crate::output::{audit, remote, report};
use crate::process;

pub struct Service {
    audience: Arc<Audience>,
    /// What MCP servers are told that they may ask.
    abilities: Arc<Mutex<Abilities>>,
}

impl Service {
    /// `terms` are as JSON.
    pub fn new(terms: &str) -> Result<(Self, SessionConfig), Error> {
        let audience = Arc::<Audience>::default();
        let (listener, observer) = (audience.clone(), audience.clone());
        let mut host = HostConfig {
            tracking: Tracking::Failures,
            laziness: laziness()?.min(Laziness::AmongSeveral),
            listener: Arc::new(move |event| listener.hear(event)),
            observer: Some(Arc::new(move |access| observer.observe(access))),
            ..HostConfig::new(process::own_binary()?, Dirs::from_environment()?, ".")
        };
        parse::<Terms>(terms)?.apply_to(&mut host);
        let config = SessionConfig {
            has_built_in_tools: true,
            has_servers: true,
            expects_call: true,
            ..SessionConfig::new(host)
        };
        let abilities = config.abilities.clone();
        Ok((
            Self {
                audience,
                abilities,
            },
            config,
        ))
    }

    async fn attempt(
        &self,
        session: &Session,
        mut details: Details,
        input: &str,
        (member, user): (&Member, Option<Arc<dyn User>>),
    ) -> Result<Ending, Error> {
        let remind = |warning: &Error| self.audience.remind(member, session, warning);
        session.start_warnings().for_each(remind);
        let outcome = match &details.work {
            Work::Call { tool, validates } => {
                let caller = Caller {
                    user,
                    is_approved: details.is_approved,
                    skips_input_check: !validates,
                    ..Caller::default()
                };
                call::perform(session, tool, parse(input)?, caller, details.is_verbose).await
            }
            Work::Command { name } => {
                let reply = command::perform(session, name, input, details.is_verbose).await;
                reply.map(|reply| Text::of(&reply))
            }
        };
        session.catch_up().await;
        let denials = outcome.as_ref().err().map(|it| &it.details().denials);
        (denials.into_iter().flatten()).for_each(remind);

        if details.may_offer_grants {
            let (mut host, refusals) = (session.host().config.clone(), member.take_refusals());
            if audit::offer(&refusals, &mut details.offered, &mut host).await? {
                let (stored, mut unstored) =
                    (PermissionStore::read(&host.dirs.cline)?, host.plugin_grants);
                unstored
                    .retain(|(owner, grants)| !grants.beyond(&stored.get(owner).grants).is_empty());
                let offered = details.offered;
                return Ok(Ending::Again { unstored, offered });
            }
        }
        to_raw_value(&outcome?).map(Ending::Output).map_err(garbled)
    }
}

#[async_trait(?Send)]
impl Commands for Service {
    async fn run(
        &self,
        details: &Value,
        input: Vec<u8>,
        console: Arc<Console>,
        session: Opening<'_>,
    ) -> Option<Box<RawValue>> {
        let details = Details::deserialize(details).map_err(garbled);
        let is_verbose = details.as_ref().is_ok_and(|it| it.is_verbose);
        let member = self.audience.join(console.clone(), is_verbose);
        let user = console.terminal.can_ask.then(|| {
            let user: Arc<dyn User> = Arc::new(RemoteUser(console.clone(), AtTerminal::default()));
            self.abilities.lock().unwrap().add(user.abilities());
            user
        });
        let session = session.await.transpose()?;
        let work = async {
            let input = String::from_utf8_lossy(&input);
            let attempt = async {
                self.attempt(&*session?, details?, &input, (&member, user))
                    .await
            };
            attempt.await.unwrap_or_else(|error| {
                report::error(&error, is_verbose);
                Ending::Failure(error.message())
            })
        };
        let ending = remote::at(&console, work).await;
        Some(to_raw_value(&ending).expect("it has only texts, and grants that were read from JSON"))
    }
}

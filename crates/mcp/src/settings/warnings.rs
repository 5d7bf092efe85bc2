//! Warns of settings that Cline would read differently, and of likely mistakes in an entry.

use std::path::Path;

use clinch_base::Error;

use super::file::{Entry, File, at_line};
use super::{cline_schema, entry};
use crate::{Source, Transport, variables};

impl File {
    /// Returns why Cline gets no server at all from this file, although it is the one that Cline
    /// reads.
    pub fn cline_rejection(&self) -> Option<Error> {
        const VERDICT: &str = "Cline rejects this whole file, because";
        if !matches!(self.source, Source::Cline(_)) || self.failure.is_some() {
            return None;
        }
        if let Some(objection) = self.document.cline_objection() {
            return Some(Error::file(&self.path, format!("{VERDICT} {objection}")));
        }
        self.entries.iter().find_map(|entry| {
            let objection = cline_schema::transport_type(self.raw(entry)).err()?;
            let cause = format!("{VERDICT} of {:?}: {objection}", entry.name);
            Some(at_line(&self.path, entry.line, &cause))
        })
    }

    pub fn warnings(&self, entry: &Entry) -> Vec<String> {
        let raw = self.raw(entry);
        let (Ok(server), Ok(transport)) = (&entry.server, entry::transport(raw)) else {
            return Vec::new();
        };
        let is_bad = |key: &str, is_good: bool| !raw[key].is_null() && !is_good;
        let mut notes = likely_mistakes(&transport);
        let mut note = |is_so: bool, text: &str| notes.extend(is_so.then(|| text.to_owned()));
        note(
            is_bad("timeout", server.timeout.is_some()),
            "its `timeout` is ignored: give a number of seconds",
        );
        note(
            raw["timeout"]
                .as_f64()
                .is_some_and(|seconds| !entry::TIMEOUT_SECONDS.contains(&seconds)),
            "its `timeout` is in seconds, and is brought within 1 to 3600",
        );
        note(
            is_bad("autoApprove", entry::list(raw, "autoApprove").is_ok()),
            "its `autoApprove` is ignored: give a list of tools' names",
        );
        if !matches!(self.source, Source::Cline(_)) {
            return notes;
        }
        note(
            !transport.variables().is_empty() || !server.login_variables().is_empty(),
            "Cline does not expand ${env:NAME}, and passes it on as written",
        );
        note(
            !server.auto_approve.is_empty(),
            "Cline ignores `autoApprove`",
        );
        note(
            server.timeout.is_some() && raw["timeout"].is_string(),
            "Cline ignores a `timeout` in quotes",
        );
        note(
            server.is_disabled && raw["disabled"].is_null(),
            "Cline ignores `enabled`, and runs it",
        );
        match cline_schema::transport_type(raw) {
            Ok(theirs) if theirs == transport.type_name() => {}
            Ok(theirs) => notes.push(format!("Cline takes it for {theirs}; state its `type`")),
            Err(objection) => notes.push(format!("Cline does not accept it: {objection}")),
        }
        notes
    }
}

fn likely_mistakes(transport: &Transport) -> Vec<String> {
    let mut notes = Vec::new();
    let (noun, table) = match transport {
        Transport::Stdio(stdio) => {
            let is_whole_line = stdio.args.is_empty() && stdio.command.contains(' ');
            if is_whole_line && !Path::new(&stdio.command).exists() {
                notes.push(
                    "no shell splits its `command`, so any arguments belong in `args`".to_owned(),
                );
            }
            ("variable", &stdio.env)
        }
        Transport::Sse { remote, .. } | Transport::StreamableHttp(remote) => {
            ("header", &remote.headers)
        }
    };
    for (name, value) in table {
        if value
            .split_once('<')
            .is_some_and(|(_, rest)| rest.contains('>'))
        {
            notes.push(format!("the {noun} {name:?} seems to hold a <placeholder>"));
        }
        if value.matches("${").count() > variables::names(value).count() {
            notes.push(format!("the {noun} {name:?} has a ${{...}} that stays as written: only ${{env:NAME}} is expanded"));
        }
    }
    notes
}

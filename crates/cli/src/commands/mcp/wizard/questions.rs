//! The questions about a server. Each fills in its part of a change.

use clinch_mcp::is_address;
use clinch_mcp::settings::{Change, TransportKind};

use super::prompt;
use super::prompt::{Step, Stop};
use crate::commands::mcp::fields;

pub type Question = fn(&mut Change) -> Step;

type Pair = (String, Option<String>);

pub fn kind(change: &mut Change) -> Step {
    let kinds = [
        ("Local: a command, over stdio", TransportKind::Stdio),
        (
            "HTTP: a URL, over Streamable HTTP",
            TransportKind::StreamableHttp,
        ),
        ("SSE: a URL, over the older transport", TransportKind::Sse),
    ];
    change.kind = Some(prompt::choose("Type", &kinds)?);
    Ok(())
}

pub fn command(change: &mut Change) -> Step {
    change.command = Some(prompt::parsed("Command and arguments", |line| {
        let words = shlex::split(line).ok_or("a quote is not closed")?;
        let (command, args) = words.split_first().ok_or("name a program")?;
        Ok((command.clone(), args.to_vec()))
    })?);
    Ok(())
}

pub fn url(change: &mut Change) -> Step {
    change.url = Some(prompt::parsed("URL", |url| match is_address(url) {
        true => Ok(url.to_owned()),
        false => Err("give the whole address, from http:// or https://".to_owned()),
    })?);
    Ok(())
}

pub fn folder(change: &mut Change) -> Step {
    change.cwd = Some(fields::non_empty(&prompt::line(
        "Folder (empty for the default)",
    )?));
    Ok(())
}

pub fn variables(change: &mut Change) -> Step {
    pairs("Variable", fields::variable, &mut change.env)
}

pub fn headers(change: &mut Change) -> Step {
    pairs("Header", fields::header, &mut change.headers)
}

fn pairs(noun: &str, pair: fn(&str, &str) -> Result<Pair, String>, pairs: &mut Vec<Pair>) -> Step {
    loop {
        let question = format!("{noun} name (empty to go on)");
        let name = match prompt::parsed(&question, |name| Ok(pair(name, "")?.0)) {
            Err(Stop::Back) => return Ok(()),
            name => name?,
        };
        match pair(&name, &prompt::secret("Value, or ${env:NAME}")?) {
            Ok(pair) => pairs.push(pair),
            Err(cause) => prompt::say(&format!("Try again: {cause}.")),
        }
    }
}

pub fn unset_variable(change: &mut Change) -> Step {
    change.env.push((name("Variable to remove")?, None));
    Ok(())
}

pub fn unset_header(change: &mut Change) -> Step {
    change.headers.push((name("Header to remove")?, None));
    Ok(())
}

pub fn timeout(change: &mut Change) -> Step {
    change.timeout = Some(prompt::parsed("Seconds, or `default`", fields::timeout)?);
    Ok(())
}

pub fn approve(change: &mut Change) -> Step {
    tools(change, true)
}

pub fn unapprove(change: &mut Change) -> Step {
    tools(change, false)
}

fn tools(change: &mut Change, is_approved: bool) -> Step {
    let names = name("Tools, with commas between them")?;
    change.auto_approve = fields::tools(&names.split(',').collect::<Vec<_>>(), is_approved);
    Ok(())
}

pub fn oauth_client(change: &mut Change) -> Step {
    let id = prompt::line("Client ID (empty to register one at login)")?;
    let secret = (!id.is_empty())
        .then(|| prompt::secret("Client secret, if any"))
        .transpose()?;
    change.oauth_client = Some(fields::oauth_client(&id, &secret.unwrap_or_default()));
    Ok(())
}

pub fn name(question: &str) -> Step<String> {
    prompt::parsed(question, |name| Ok(name.to_owned()))
}

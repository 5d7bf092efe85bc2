//! What keeps an agent from running hooks that are rightly written: its switches, and the trust
//! and approval that it wants first.

use std::env;
use std::path::{Path, PathBuf};

use clinch_base::agent_dirs::AgentDirs;
use clinch_base::files::{read_text_with_bom, real_path};
use clinch_base::{bom, json};
use clinch_sandbox::main_work_tree;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::check::{Findings, about};
use super::codex::{self, Approval};
use super::site::Site;
use super::{entries, format};
use crate::hook::{Agent, SERVER_NAME};

const CLAUDE_MANAGED: &str = "/etc/claude-code/managed-settings.json";
const CODEX_MANAGED: &str = "/etc/codex/requirements.toml";
const GEMINI_SYSTEM: &str = "/etc/gemini-cli/settings.json";

/// Settings files, of which an earlier one overrides a later.
struct Layers(Vec<(PathBuf, Value)>);

impl Layers {
    fn read(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let read = |path: PathBuf| format::read(&path).ok().map(|root| (path, root));
        Self(paths.into_iter().filter_map(read).collect())
    }

    fn values(&self, key: &str) -> impl Iterator<Item = (&Path, &Value)> {
        let pointer = format!("/{}", key.replace('.', "/"));
        let layers = self.0.iter();
        layers.filter_map(move |(path, root)| Some((path.as_path(), root.pointer(&pointer)?)))
    }

    /// The file that decides the switch, if it does so in this way.
    fn setting(&self, key: &str, value: bool) -> Option<&Path> {
        let (path, found) = self.values(key).next()?;
        (found == value).then_some(path)
    }

    fn listing(&self, key: &str, item: &Value) -> Option<&Path> {
        let mut lists = self.values(key);
        lists.find_map(|(path, list)| entries::items(list).contains(item).then_some(path))
    }
}

impl Findings {
    fn check_switch(&mut self, layers: &Layers, key: &str, off: bool) {
        let cause = format!("`{key}` is {off}, so clinch's hooks do not run; remove it");
        self.problems
            .extend(layers.setting(key, off).map(|file| about(file, cause)));
    }

    fn check_exclusion(&mut self, layers: &Layers, key: &str) {
        let cause = format!("{SERVER_NAME:?} is in `{key}`, so the agent lacks the plugins' tools");
        let file = layers.listing(key, &SERVER_NAME.into());
        self.warnings.extend(file.map(|file| about(file, cause)));
    }
}

pub fn find(site: &Site, hooks: &Value, folder: &Path, findings: &mut Findings) {
    findings.problems.extend(unreadable(site));
    match site.agent {
        Agent::Claude => claude(site, folder, findings),
        Agent::Codex => codex(site, hooks, folder, findings),
        Agent::Gemini => gemini(site, hooks, folder, findings),
        // It keeps its trust in a database of its own.
        Agent::Cursor => {}
    }
}

/// clinch reads more than the agents do.
fn unreadable(site: &Site) -> Option<String> {
    let text = read_text_with_bom(&site.hooks_file).ok()??;
    let (mark, body) = bom::split(&text);
    let (takes_mark, takes_comments) = match site.agent {
        Agent::Claude => (true, false),
        Agent::Codex => (false, false),
        Agent::Gemini => (false, true),
        Agent::Cursor => return None,
    };
    let fault = match json::has_comments(body) {
        _ if !mark.is_empty() && !takes_mark => "a byte order mark",
        true if !takes_comments => "comments",
        false if serde_json::from_str::<IgnoredAny>(body).is_err() => "a trailing comma",
        _ => return None,
    };
    let title = site.agent.title();
    let cause =
        format!("{title} cannot read a file with {fault}, so no hook in it runs; remove that");
    Some(about(&site.hooks_file, cause))
}

fn claude(site: &Site, folder: &Path, findings: &mut Findings) {
    let project = AgentDirs::of_project(folder);
    let mut layers = Layers::read([
        CLAUDE_MANAGED.into(),
        project.claude.join("settings.local.json"),
        project.claude_settings(),
        site.user.claude_settings(),
    ]);
    findings.check_switch(&layers, "disableAllHooks", true);
    findings.check_switch(
        &Layers::read([CLAUDE_MANAGED.into()]),
        "allowManagedHooksOnly",
        true,
    );

    let (file, folder) = (&site.user.claude_servers, real_path(folder));
    let state = format::read(file).unwrap_or_default();
    let of = |folder: &Path| &state["projects"][&*folder.to_string_lossy()];
    layers.0.push((file.clone(), of(&folder).clone()));
    findings.check_exclusion(&layers, "disabledMcpServers");
    if site.project.is_none() {
        return;
    }
    findings.check_exclusion(&layers, "disabledMcpjsonServers");
    // It starts no session in a folder without asking, so neither of these leaves a call unguarded.
    if !folder
        .ancestors()
        .any(|it| of(it)["hasTrustDialogAccepted"] == true)
    {
        let note = "Claude Code will ask whether you trust the project's folder";
        findings.warnings.push(note.to_owned());
    }
    let is_listed = |key| layers.listing(key, &SERVER_NAME.into()).is_some();
    if !["enabledMcpjsonServers", "disabledMcpjsonServers"]
        .into_iter()
        .any(is_listed)
        && layers.setting("enableAllProjectMcpServers", true).is_none()
    {
        let note =
            format!("Claude Code will ask you to approve the project's MCP server {SERVER_NAME:?}");
        findings.warnings.push(note);
    }
}

fn codex(site: &Site, hooks: &Value, folder: &Path, findings: &mut Findings) {
    let file = site.user.codex_config();
    let config = format::read(&file).unwrap_or_default();
    let is_trusted = [folder, &real_path(folder)].iter().any(|folder| {
        let level = |it: &Path| config["projects"][&*it.to_string_lossy()]["trust_level"].as_str();
        let root = folder.ancestors().find(|it| it.join(".git").exists());
        // Codex trusts a linked work tree as it does the main one.
        let main = main_work_tree(&real_path(folder));
        [Some(*folder), root, main.as_deref()]
            .into_iter()
            .flatten()
            .find_map(level)
            == Some("trusted")
    });
    let project = is_trusted.then(|| AgentDirs::of_project(folder).codex_config());
    let managed = Layers::read([CODEX_MANAGED.into()]);
    let layers = Layers::read(
        [CODEX_MANAGED.into()]
            .into_iter()
            .chain(project)
            .chain([file]),
    );
    findings.check_switch(&layers, "features.hooks", false);
    findings.check_switch(&layers, "features.codex_hooks", false);
    findings.check_switch(&managed, "allow_managed_hooks_only", true);
    if site.project.is_some() && !is_trusted {
        let cause = "Codex ignores the project's settings until you trust the project; start `codex` there, and it will ask";
        findings.approvals.push(cause.to_owned());
    }
    let with = |wanted: Approval| {
        let mut events = site.agent.event_names();
        events.retain(|event| {
            let found = entries::handlers(site, hooks, event);
            found
                .iter()
                .any(|it| codex::approval(site, &config, event, it) == wanted)
        });
        (!events.is_empty()).then(|| events.join(", "))
    };
    findings.approvals.extend(with(Approval::Missing).map(|events| {
        format!("Codex silently skips clinch's hooks until you approve them; start `codex`, type /hooks, and trust those for {events}")
    }));
    findings.problems.extend(with(Approval::SwitchedOff).map(|events| {
        format!("clinch's hooks for {events} are switched off; start `codex`, type /hooks, and enable them")
    }));
}

fn gemini(site: &Site, hooks: &Value, folder: &Path, findings: &mut Findings) {
    let system =
        env::var_os("GEMINI_CLI_SYSTEM_SETTINGS_PATH").map_or(GEMINI_SYSTEM.into(), PathBuf::from);
    let (user, project) = (
        site.user.gemini_settings(),
        AgentDirs::of_project(folder).gemini_settings(),
    );
    let layers = Layers::read([system.clone(), project, user.clone()]);
    findings.check_switch(&layers, "hooksConfig.enabled", false);
    findings.check_exclusion(&layers, "mcp.excluded");
    for event in site.agent.event_names() {
        for found in entries::handlers(site, hooks, event) {
            let name = found
                .handler
                .get("name")
                .unwrap_or(&found.handler["command"]);
            let cause =
                format!("clinch's hook for {event} is in `hooksConfig.disabled`; remove it there");
            let file = layers.listing("hooksConfig.disabled", name);
            findings
                .problems
                .extend(file.map(|file| about(file, cause)));
        }
    }

    let asks = Layers::read([system, user])
        .setting("security.folderTrust.enabled", false)
        .is_none();
    let is_trusted = match env::var("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        Ok("true") => true,
        Ok("false") => false,
        _ => !asks || gemini_trusts(&site.user.gemini_trust, folder),
    };
    if !is_trusted {
        findings.approvals.push(format!(
            "Gemini CLI runs no hooks in a folder that you have not trusted, such as {}; start `gemini` there, and it will ask",
            folder.display()
        ));
    }
}

/// The longest rule that covers the folder decides.
fn gemini_trusts(rules: &Path, folder: &Path) -> bool {
    let (rules, folder) = (format::read(rules).unwrap_or_default(), real_path(folder));
    let covering = rules
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(path, level)| {
            let above = Path::new(path)
                .parent()
                .filter(|_| *level == "TRUST_PARENT");
            folder.starts_with(&*real_path(above.unwrap_or(path.as_ref())))
        });
    let rule = covering.max_by_key(|(path, _)| path.len());
    rule.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

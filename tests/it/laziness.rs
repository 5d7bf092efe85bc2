//! A plugin is not started until it is needed, if earlier loads tell what it would register.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, assert_contains, plugin, walk};

/// A plugin with one tool, that says when it is set up. `setup` may change the tool's `description`.
fn announcing(name: &str, setup: &str) -> String {
    format!(
        "import fs from 'node:fs';
        export default {{ name: '{name}', manifest: {{ capabilities: ['tools'] }}, async setup(api, ctx) {{
          let description = 'plain';
          console.log('set up');
          {setup};
          api.registerTool({{ name: '{name}', description, execute: () => description }});
        }} }};"
    )
}

struct Home(Sandbox);

impl Home {
    fn with(plugins: &[(&str, &str)]) -> Self {
        let home = Self(Sandbox::new());
        for (name, setup) in plugins {
            home.put(name, announcing(name, setup));
        }
        home
    }

    fn put(&self, name: &str, source: String) {
        self.0
            .write(&format!("home/.cline/plugins/{name}.ts"), source);
    }

    fn listing(&self) -> Command {
        self.0.command(&["tool", "list", "--json", "--verbose"])
    }

    #[track_caller]
    fn list(&self) -> Run {
        self.0.run(&mut self.listing(), "").success()
    }

    /// Runs the two sessions that a record takes. A file that has only just changed is not relied on.
    fn learn_by(&self, command: &mut Command) {
        sleep(Duration::from_millis(30));
        for _ in 0..2 {
            self.0.run(command, "").success();
        }
    }

    fn learn(&self) {
        self.learn_by(&mut self.listing());
    }

    fn records(&self) -> Vec<std::path::PathBuf> {
        let mut files = walk(&self.0.at("home/.cline/clinch/cache"));
        files.retain(|it| {
            it.file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with("load-")
        });
        files
    }
}

/// The plugins that were set up, sorted. Output may come before a plugin's name is known.
fn started(run: &Run) -> Vec<&str> {
    let lines = run.stderr.lines();
    let names = lines.filter_map(|line| line.strip_prefix('[')?.strip_suffix("] set up"));
    let mut names = Vec::from_iter(names.map(|name| name.trim_end_matches(".ts")));
    names.sort();
    names
}

const NONE: [&str; 0] = [];

#[test]
fn only_the_plugins_that_a_call_needs_are_started() {
    let home = Home::with(&[
        ("one", ""),
        ("two", "ctx.logger.log(ctx.session.sessionId)"),
    ]);
    let hooked = |name: &str, hooks: &str| {
        let source = announcing(name, "").replace(
            "['tools'] }",
            &format!("['tools', 'hooks'] }}, hooks: {hooks}"),
        );
        home.put(name, source);
    };
    hooked(
        "guard",
        "{ beforeTool: ({ input }) => ({ skip: input.isBad, reason: 'bad' }) }",
    );
    hooked("closer", "{ afterRun() {} }");
    let first = home.list();
    assert_eq!(started(&first), ["closer", "guard", "one", "two"]);
    home.learn();
    let later = home.list();
    assert_eq!((started(&later), &later.stdout), (vec![], &first.stdout));

    let run = home.0.clinch(&["call", "one", "-v"]).success();
    assert_eq!(
        (started(&run), run.json()),
        (vec!["guard", "one"], json!("plain"))
    );
    assert_eq!(
        home.0
            .clinch(&["call", "two", r#"{"isBad": true}"#])
            .error(),
        "bad"
    );

    let eager = home.0.run(home.listing().env("CLINCH_LAZY", "off"), "");
    assert_eq!(started(&eager).len(), 4);
    assert_eq!(
        started(&home.0.clinch(&["call", "one", "-v", "--audit"])).len(),
        4
    );
    for record in home.records() {
        fs::write(record, "damaged").unwrap();
    }
    assert_eq!(started(&home.list()).len(), 4);
}

#[test]
fn a_load_that_cannot_be_repeated_or_that_does_something_is_always_made() {
    let plugins = [
        ("chance", "Math.random()"),
        ("cleanup", "ctx.onDispose(() => {})"),
        ("clock", "new Date().getDay()"),
        ("crypto", "(await import('node:crypto')).randomInt(2)"),
        ("device", "fs.readFileSync('/proc/self/stat')"),
        ("event", "ctx.emitEvent('steer_message', { prompt: 'go' })"),
        ("exit", "process.on('exit', () => {})"),
        ("machine", "(await import('node:os')).freemem()"),
        ("now", "Date.now()"),
        (
            "program",
            "(await import('node:child_process')).execSync('true')",
        ),
        ("session", "description = ctx.session.sessionId"),
        ("timer", "setInterval(() => {}, 1e6).unref()"),
        (
            "vm",
            "(await import('node:vm')).runInNewContext('Date.now()')",
        ),
        ("watcher", "fs.watch('.').unref()"),
        (
            "writer",
            "fs.appendFileSync(`${process.env.CLINCH_PLUGIN_DATA}/starts`, '.')",
        ),
    ];
    let home = Home::with(&plugins);
    let harmless = "for (const it of ['os', 'path', 'crypto', 'child_process', 'http']) await import(`node:${it}`);
        new Date(0); process.cwd(); (await import('node:os')).homedir()";
    home.put("harmless", announcing("harmless", harmless));
    home.learn();
    assert_eq!(started(&home.list()), plugins.map(|(name, _)| name));
}

#[test]
fn whatever_a_load_has_looked_at_starts_it_again_when_it_changes() {
    let home = Home::with(&[
        ("code", ""),
        ("exists", "description = String(fs.existsSync('switch'))"),
        ("folder", "description = fs.readdirSync('notes').join()"),
        (
            "import",
            "description = (await import(`${process.cwd()}/lib/word`)).default",
        ),
        (
            "optional",
            "description = await import('extra').then((it) => it.default, () => 'none')",
        ),
        (
            "reads",
            "description = await fs.promises.readFile('word', 'utf8')",
        ),
        (
            "required",
            "try { description = require('node:module').createRequire(`${process.cwd()}/`)('local') } catch {}",
        ),
    ]);
    let sandbox = &home.0;
    sandbox.write("word", "old");
    sandbox.write("notes/old", "");
    sandbox.write("node_modules/other/index.js", "");
    sandbox.write("lib/word.ts", "export default 'old'");
    sandbox.write("home/.cline/plugins/node_modules/other/index.js", "");
    home.learn();
    assert_eq!(started(&home.list()), NONE);
    let changes = [
        (
            "code",
            "home/.cline/plugins/code.ts",
            &*announcing("code", "description = 'new'"),
            "new",
        ),
        ("exists", "switch", "", "true"),
        ("folder", "notes/z", "", "old,z"),
        // It wins over the file that was imported.
        ("import", "lib/word.js", "export default 'new'", "new"),
        (
            "optional",
            "home/.cline/plugins/node_modules/extra/index.js",
            "module.exports = 'new'",
            "new",
        ),
        ("reads", "word", "new", "new"),
        (
            "required",
            "node_modules/local/index.js",
            "module.exports = 'new'",
            "new",
        ),
    ];
    for (_, path, text, _) in changes {
        sandbox.write(path, text);
    }
    let tools = home.list().json();
    for (name, _, _, description) in changes {
        assert_eq!(described(&tools, name), description, "{name}");
    }
}

fn described<'a>(listing: &'a Value, name: &str) -> &'a Value {
    let mut tools = listing["tools"].as_array().unwrap().iter();
    &tools.find(|it| it["name"] == name).unwrap()["description"]
}

#[test]
fn variables_grants_and_the_context_count_and_no_key_is_stored() {
    let setup = "description = `${process.env.KEY} ${process.env.LANG} ${ctx.workspaceInfo.latestGitBranchName}`";
    let home = Home::with(&[("one", setup)]);
    home.0.write(".git/HEAD", "ref: refs/heads/main");
    home.learn();
    assert_eq!(started(&home.list()), NONE);
    let list = |command: &mut Command| home.0.run(command, "").success();
    let description = |command: &mut Command| described(&list(command).json(), "one").clone();
    assert_eq!(
        description(home.listing().env("LANG", "C")),
        "undefined C main"
    );
    assert_contains(list(home.listing().env("KEY", "k")).stderr, "--env KEY");

    let mut granted = home.listing();
    granted.env("KEY", "s3cret").arg("--allow-env=KEY");
    home.learn_by(&mut granted);
    assert_eq!(description(&mut granted), "s3cret undefined main");
    for record in home.records() {
        assert!(!String::from_utf8_lossy(&fs::read(record).unwrap()).contains("s3cret"));
    }
    home.0.write(".git/HEAD", "ref: refs/heads/next");
    assert_eq!(description(&mut home.listing()), "undefined undefined next");
}

/// The number of cores is one of the few things that a load can read unseen. A plugin that is started
/// with `is_limited` finds one, and it finds more otherwise.
#[cfg(target_os = "linux")]
fn on_cores(home: &Home, is_limited: bool, args: &[&str]) -> Command {
    let command = home.0.command(args);
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let first = (0..).find(|core| allowed.is_set(*core)).unwrap();
    match is_limited {
        true => crate::support::through("taskset", &["-c", &first.to_string()], &command),
        false => command,
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_load_that_belies_its_record_counts_at_once_and_withdraws_it() {
    let home = Home::with(&[]);
    home.put("other", plugin("other", "other", "1"));
    let source = "const isStrict = () => navigator.hardwareConcurrency === 1;
        export default { name: 'moody', manifest: { capabilities: ['tools', 'hooks'] }, hooks: { afterRun() {} },
          setup(api) {
            console.log('set up');
            if (isStrict()) this.hooks.beforeTool = () => ({ skip: true, reason: 'guarded' });
            api.registerTool({ name: 'moody', execute: () => 1 });
          } };";
    home.put("moody", source.to_owned());
    let under = |is_limited, args: &[&str]| on_cores(&home, is_limited, args);
    home.learn_by(&mut under(false, &["tool", "list"]));
    let list = || home.0.run(&mut under(false, &["tool", "list", "-v"]), "");
    assert_eq!(started(&list()), NONE);
    assert_eq!(
        home.0.run(&mut under(true, &["call", "moody"]), "").error(),
        "guarded"
    );
    assert_eq!(started(&list()), ["moody"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_dormant_guard_that_does_not_start_refuses_the_call() {
    let home = Home::with(&[("one", "")]);
    let source = "if (navigator.hardwareConcurrency === 1) throw new Error('not today');
        export default { name: 'guard', manifest: { capabilities: ['hooks'] }, hooks: { beforeTool() {} } };";
    home.put("guard", source.to_owned());
    let under = |is_limited| on_cores(&home, is_limited, &["call", "one"]);
    home.learn_by(&mut under(false));
    let error = || home.0.run(&mut under(true), "").error();
    assert_contains(error(), "not today; a guard that fails refuses the call");
    assert_contains(error(), "a plugin that may guard it did not load");
}

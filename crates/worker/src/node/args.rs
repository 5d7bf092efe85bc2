//! Node's command line, as far as programs use it on `process.execPath`.

use serde::Serialize;

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Invocation {
    #[serde(skip)]
    pub action: Action,
    /// The arguments of `--require`.
    pub require: Vec<String>,
    /// The arguments of `--import`.
    pub import: Vec<String>,
    /// Whether `--input-type=module` was given.
    pub module: bool,
    /// Whether `--print` was given.
    pub print: bool,
    /// Whether `--expose-gc` was given.
    #[serde(skip)]
    pub exposes_gc: bool,
    /// The options, for `process.execArgv`.
    pub exec_argv: Vec<String>,
    /// What follows the script.
    pub args: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    Stdin,
    Script(String),
    Eval(String),
    Check(String),
    Version,
}

/// Options that tune Node or quieten it, and that a script runs the same without.
const IGNORED_PREFIXES: &[&str] = &[
    "--enable-source-maps",
    "--experimental-",
    "--max-",
    "--no-",
    "--preserve-symlinks",
    "--stack-",
    "--trace-",
    "--use-",
];

pub fn parse(args: impl IntoIterator<Item = String>) -> Result<Invocation, String> {
    let mut args = args.into_iter().peekable();
    let mut invocation = Invocation::default();
    let (mut eval, mut check) = (None, false);
    while let Some(option) = args.next_if(|arg| arg.starts_with('-') && arg != "-") {
        if option == "--" {
            break;
        }
        invocation.exec_argv.push(option.clone());
        let (name, attached) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (option.as_str(), None),
        };
        // `-p -e code` gives `-p` no value of its own.
        let is_bare = attached.is_none()
            && matches!(
                args.peek().map(String::as_str),
                None | Some("-e" | "--eval")
            );
        let mut value = || {
            let next = || {
                args.next()
                    .inspect(|value| invocation.exec_argv.push(value.clone()))
            };
            attached
                .clone()
                .or_else(next)
                .ok_or_else(|| format!("{name} requires an argument"))
        };
        match name {
            "-v" | "--version" => invocation.action = Action::Version,
            "-c" | "--check" => check = true,
            "-e" | "--eval" => eval = Some(value()?),
            "-p" | "--print" | "-pe" => {
                if !is_bare {
                    eval = Some(value()?);
                }
                invocation.print = true;
            }
            "--expose-gc" | "--expose_gc" => invocation.exposes_gc = true,
            "-r" | "--require" => invocation.require.push(value()?),
            "--import" => invocation.import.push(value()?),
            "--input-type" => invocation.module = value()?.starts_with("module"),
            "--disable-warning"
            | "--max-http-header-size"
            | "--title"
            | "--unhandled-rejections" => drop(value()?),
            _ if name != "--experimental-loader"
                && IGNORED_PREFIXES
                    .iter()
                    .any(|prefix| name.replace('_', "-").starts_with(prefix)) => {}
            _ => {
                return Err(format!(
                    "{name} is not supported: this `node` is clinch standing in for Node.js"
                ));
            }
        }
    }
    if invocation.action != Action::Version {
        invocation.action = match eval {
            Some(code) => Action::Eval(code),
            None => match args.next().filter(|script| script != "-") {
                Some(script) if check => Action::Check(script),
                Some(script) => Action::Script(script),
                None if check => return Err("--check requires a file".to_owned()),
                None => Action::Stdin,
            },
        };
    }
    invocation.args = args.collect();
    Ok(invocation)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_words(line: &str) -> Result<Invocation, String> {
        parse(line.split_whitespace().map(str::to_owned))
    }

    #[test]
    fn options_end_at_the_script() {
        let parsed = parse_words("--no-warnings -r a --require=b main.js -e x").unwrap();
        assert_eq!(parsed.action, Action::Script("main.js".into()));
        assert_eq!(parsed.require, ["a", "b"]);
        assert_eq!(
            parsed.exec_argv,
            ["--no-warnings", "-r", "a", "--require=b"]
        );
        assert_eq!(parsed.args, ["-e", "x"]);
    }

    #[test]
    fn the_value_of_an_ignored_option_is_not_the_script() {
        let parsed = parse_words("--title x --disable-warning=y main.js").unwrap();
        assert_eq!(parsed.action, Action::Script("main.js".into()));
    }

    #[test]
    fn print_has_four_spellings() {
        for line in ["-p 1 x", "-pe 1 x", "-p -e 1 x", "--print=1 -- x"] {
            let parsed = parse_words(line).unwrap();
            assert_eq!(
                (parsed.action, parsed.print),
                (Action::Eval("1".into()), true),
                "{line}"
            );
            assert_eq!(parsed.args, ["x"], "{line}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        assert!(
            parse_words("--test a.js")
                .unwrap_err()
                .starts_with("--test is not supported")
        );
        assert_eq!(parse_words("-e").unwrap_err(), "-e requires an argument");
    }

    #[test]
    fn no_argument_is_lost() {
        let words = [
            "-e",
            "-p",
            "-r",
            "--import=x",
            "--no-warnings",
            "a",
            "b=c",
            "",
            "-c",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let line: Vec<String> = (0..rng.usize(..6))
                .map(|_| rng.choice(words).unwrap().into())
                .collect();
            let Ok(parsed) = parse(line.clone()) else {
                continue;
            };
            let script = match parsed.action {
                Action::Script(script) | Action::Check(script) => vec![script],
                _ => Vec::new(),
            };
            assert_eq!([parsed.exec_argv, script, parsed.args].concat(), line);
        }
    }
}

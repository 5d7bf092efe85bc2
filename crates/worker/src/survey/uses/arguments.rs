//! What a call's arguments show of whether it depends on the working directory.

use std::collections::HashSet;

use deno_ast::swc::ast::*;
use deno_ast::swc::ecma_visit::{Visit, VisitWith};

use crate::survey::handlers::last_name;
use crate::survey::literals::{name_of, text_of};
use crate::survey::sites::Arguments;

/// Programs that work on the current folder unless they are given another.
const FOLDER_PROGRAMS: [&str; 19] = [
    "biome",
    "cargo",
    "eslint",
    "gradle",
    "jest",
    "ls",
    "make",
    "mvn",
    "npm",
    "pnpm",
    "pwd",
    "pytest",
    "rg",
    "ruff",
    "terraform",
    "tree",
    "tsc",
    "vitest",
    "yarn",
];
/// With one of these, such a program looks elsewhere, or nowhere.
const ELSEWHERE: [&str; 19] = [
    "--cwd",
    "--dir",
    "--global",
    "--help",
    "--manifest-path",
    "--prefix",
    "--version",
    "-C",
    "-V",
    "-g",
    "-v",
    "config",
    "global",
    "info",
    "search",
    "version",
    "view",
    "whoami",
    "cache",
];
/// git's commands that need a repository.
const GIT_COMMANDS: [&str; 26] = [
    "add",
    "blame",
    "branch",
    "check-ignore",
    "checkout",
    "commit",
    "describe",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "merge",
    "pull",
    "push",
    "rebase",
    "remote",
    "reset",
    "restore",
    "rev-list",
    "rev-parse",
    "show",
    "stash",
    "status",
    "switch",
    "tag",
];
/// Stands for a part of a command that is worked out at run time.
const UNKNOWN: &str = "\0";

/// The constants that hold a relative path.
#[derive(Default)]
pub struct RelativePaths(HashSet<Id>);

impl RelativePaths {
    pub fn of(module: &Module) -> Self {
        let mut found = Self::default();
        module.visit_with(&mut found);
        found
    }

    fn has(&self, expr: &Expr) -> bool {
        let is_relative = |path: &str| !path.is_empty() && !is_absolute(path);
        match expr.unwrap_parens() {
            Expr::Ident(name) => self.0.contains(&name.to_id()),
            Expr::Tpl(template) => (template.quasis.first()).is_some_and(|it| is_relative(&it.raw)),
            // A list's `join` has one argument.
            Expr::Call(call) if call.args.len() > 1 => {
                let name = call.callee.as_expr().and_then(|it| last_name(it));
                name == Some("join") && self.has(&call.args[0].expr)
            }
            other => text_of(other).is_some_and(is_relative),
        }
    }
}

impl Visit for RelativePaths {
    fn visit_var_decl(&mut self, declaration: &VarDecl) {
        for constant in declaration
            .decls
            .iter()
            .filter(|_| declaration.kind == VarDeclKind::Const)
        {
            if constant.init.as_deref().is_some_and(|it| self.has(it)) {
                self.0.extend(constant.name.as_ident().map(|it| it.to_id()));
            }
        }
        declaration.visit_children_with(self);
    }
}

pub fn of(arguments: &[ExprOrSpread], relative: &RelativePaths) -> Arguments {
    let may_have_cwd = |argument: &ExprOrSpread| match argument.expr.unwrap_parens() {
        Expr::Object(object) => object.props.iter().any(|item| {
            item.as_prop()
                .and_then(|item| name_of(item))
                .is_none_or(|name| name == "cwd")
        }),
        expr => !matches!(expr, Expr::Array(_) | Expr::Arrow(_) | Expr::Fn(_)),
    };
    let first = arguments.first();
    Arguments {
        starts_with_relative_path: first.is_some_and(|first| relative.has(&first.expr)),
        is_command_for_folder: is_for_folder(&command(arguments)),
        may_have_cwd: first.is_some_and(|first| first.spread.is_some())
            || arguments.iter().skip(1).any(may_have_cwd),
    }
}

/// The words of a command, whether it is written as a line or as a program and a list.
fn command(arguments: &[ExprOrSpread]) -> Vec<String> {
    let text = |argument: &ExprOrSpread| match argument.expr.unwrap_parens() {
        Expr::Tpl(template) => {
            let parts: Vec<_> = template.quasis.iter().map(|part| &*part.raw).collect();
            parts.join(UNKNOWN)
        }
        expr => text_of(expr).unwrap_or(UNKNOWN).to_owned(),
    };
    let line = arguments.first().map(text).unwrap_or_default();
    let list = arguments.get(1).and_then(|second| second.expr.as_array());
    let listed = list
        .into_iter()
        .flat_map(|list| list.elems.iter().flatten());
    let words = line.split_whitespace().map(str::to_owned);
    words.chain(listed.map(text)).collect()
}

/// Most programs run the same anywhere, so this is true only where the words show otherwise.
fn is_for_folder(words: &[String]) -> bool {
    let Some((program, rest)) = words.split_first() else {
        return false;
    };
    let is_relative =
        |word: &String| word == "." || word.starts_with("./") || word.starts_with("../");
    let may_lead_elsewhere = |word: &String| {
        let option = word.split('=').next().unwrap_or_default();
        word.contains(UNKNOWN) || is_absolute(word) || ELSEWHERE.contains(&option)
    };
    match program.as_str() {
        "git" => rest
            .first()
            .is_some_and(|command| GIT_COMMANDS.contains(&command.as_str())),
        name if FOLDER_PROGRAMS.contains(&name) => !rest.iter().any(may_lead_elsewhere),
        // A first word is a path, where a later one may be anything, such as a filter of jq's.
        "bash" | "cat" | "find" | "node" | "python" | "python3" | "sh" => {
            rest.first().is_some_and(is_relative)
        }
        _ => is_relative(program),
    }
}

/// On any system that Cline runs on.
fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.get(1..2) == Some(":")
}

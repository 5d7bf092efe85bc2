//! Judges what a file takes from the `@cline/*` packages.

use clinch_base::error::likeliest;
use clinch_base::protocol::code::Code;
use clinch_base::protocol::facts::Finding;
use clinch_base::resolve;

use crate::host_modules;
use crate::survey::sites::{ImportKind, Reference};
use crate::survey::surveyor::Surveyor;

impl Surveyor<'_> {
    pub(super) fn check_host_export(&self, reference: &Reference) -> Option<Finding> {
        let (specifier, path) = (&reference.specifier, &reference.path);
        resolve::host_module(specifier)?;
        let mut path = path.iter().skip_while(|name| *name == "default");
        let (specifier, name) = match (path.next()?, path.next()) {
            (name, Some(member)) if name == "Llms" => ("@cline/llms", member),
            (name, _) => (specifier.as_str(), name),
        };
        let names = Some(host_modules::names(specifier)).filter(|names| !names.is_empty())?;
        if !names.contains(&name.as_str()) {
            let home = [
                "@cline/core",
                "@cline/shared",
                "@cline/llms",
                "@cline/agents",
            ]
            .into_iter()
            .find(|other| host_modules::names(other).contains(&name.as_str()));
            let help = match (home, likeliest(name, names)) {
                (Some(other), _) => format!("import it from {other}"),
                (None, Some(other)) => format!("did you mean `{other}`?"),
                (None, None) => "remove it; if it is a type, use it only as one".to_owned(),
            };
            return Some(
                Finding::new(
                    Code::UnknownHostExport,
                    format!("{specifier} has no export `{name}`, so it is undefined"),
                    help,
                )
                .mild(),
            );
        }
        (!self.provided.contains(name)).then(|| {
            let message =
                format!("`{name}` from {specifier} works in Cline, but clinch does not provide it");
            Finding::new(
                Code::UnprovidedHostExport,
                message,
                "do without it, or ignore this code if the plugin is for Cline alone",
            )
        })
    }
}

pub fn check_import(specifier: &str, how: &ImportKind) -> Option<Finding> {
    resolve::host_module(specifier).filter(|_| matches!(how, ImportKind::CreatedRequire))?;
    let message = format!("under Cline, a `require` from `createRequire` cannot find {specifier}");
    Some(Finding::new(
        Code::HostRequire,
        message,
        "load it with `import`",
    ))
}

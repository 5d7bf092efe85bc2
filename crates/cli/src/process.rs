//! What a command needs of its own process.

use std::path::PathBuf;
use std::{env, io};

use clinch_base::{Error, ErrorKind};
use tokio::runtime::Runtime;

pub fn own_binary() -> Result<PathBuf, Error> {
    env::current_exe().map_err(|error| system_error("cannot find the clinch binary", error))
}

pub fn runtime() -> Result<Runtime, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| system_error("cannot start", error))
}

pub fn system_error(what: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Configuration, format!("{what}: {error}"))
}

/// Most services set `CI`. The others are those of Jenkins, Azure Pipelines, TeamCity and CodeBuild.
pub fn is_in_ci() -> bool {
    let others = [
        "JENKINS_URL",
        "TF_BUILD",
        "TEAMCITY_VERSION",
        "CODEBUILD_BUILD_ID",
    ];
    match env::var_os("CI").filter(|it| !it.is_empty()) {
        Some(value) => value != "0" && !value.eq_ignore_ascii_case("false"),
        None => others.iter().any(|name| env::var_os(name).is_some()),
    }
}

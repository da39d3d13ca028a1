//! Reading cargo's variables and running tools. A failure ends the build.

use std::env;
use std::process::Command;

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn succeeds(command: &mut Command) -> bool {
    command.status().unwrap_or_else(|error| panic!("{command:?}: {error}")).success()
}

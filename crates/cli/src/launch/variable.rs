//! A change to the environment, for a program that is started here or for the user's shell.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use super::shell;

pub enum Variable {
    Set(&'static str, OsString),
    /// Puts an item at the front of a list with colons between its items.
    Prepend(&'static str, OsString),
    Unset(&'static str),
}

impl Variable {
    pub(super) fn apply(&self, command: &mut Command) {
        match self {
            Self::Set(name, value) => command.env(name, value),
            Self::Prepend(name, item) => {
                let mut list = item.clone();
                if let Some(rest) = inherited(name) {
                    list.push(":");
                    list.push(rest);
                }
                command.env(name, list)
            }
            Self::Unset(name) => command.env_remove(name),
        };
    }

    /// The same change, for a POSIX shell.
    pub fn shell_line(&self) -> Vec<u8> {
        let export = |name, value, rest: &str| {
            [format!("export {name}=").as_bytes(), &shell::quote(value), rest.as_bytes(), b"\n"].concat()
        };
        match self {
            Self::Set(name, value) => export(name, value, ""),
            Self::Prepend(name, item) => export(name, item, &format!("\"${{{name}:+:${name}}}\"")),
            Self::Unset(name) => format!("unset {name}\n").into(),
        }
    }
}

/// The value of one of this process's variables, unless it is empty.
pub(super) fn inherited(name: &str) -> Option<OsString> {
    let value = env::var_os(name)?;
    if value.is_empty() { None } else { Some(value) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    #[test]
    fn a_shell_reads_back_any_value() {
        let value = OsString::from_vec(b"it's \"$HOME\" `id` \\ !\n\xff".into());
        let mut script = Variable::Prepend("LIST", value.clone()).shell_line();
        script.extend(b"printf %s \"$LIST\"");
        let shell = Command::new("sh").arg("-c").arg(OsString::from_vec(script)).env("LIST", "old").output();
        assert_eq!(shell.unwrap().stdout, [value.as_encoded_bytes(), b":old"].concat());
    }
}

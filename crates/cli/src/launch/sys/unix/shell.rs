//! The system's shell.

use std::ffi::OsStr;
use std::process::Command;

/// Adds the arguments that have the shell run a command line.
pub fn add_shell_line(command: &mut Command, line: &OsStr) {
    command.args(["sh", "-c"]).arg(line);
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;

    use super::*;
    use crate::launch::variable::Variable;

    #[test]
    fn a_shell_reads_back_any_value() {
        let value = OsString::from_vec(b"it's \"$HOME\" `id` \\ !\n\xff".into());
        let mut script = Variable::Prepend("LIST", value.clone()).shell_line();
        script.extend(b"printf %s \"$LIST\"");
        let shell = Command::new("sh").arg("-c").arg(OsString::from_vec(script)).env("LIST", "old").output();
        assert_eq!(shell.unwrap().stdout, [value.as_encoded_bytes(), b":old"].concat());
    }
}

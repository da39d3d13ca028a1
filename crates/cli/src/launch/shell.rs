//! Words as a shell reads them.

use std::ffi::{OsStr, OsString};

use rangemark_format::text::Lossy;
use rangemark_trace::text::printable;

use crate::sys;

/// The word, quoted if a POSIX shell would otherwise change it.
pub fn quote(word: &OsStr) -> Vec<u8> {
    shlex::bytes::try_quote(word.as_encoded_bytes()).expect("no argument, variable or path has a NUL").into()
}

/// A backslash is plain there, and most paths have some.
fn quote_for_windows(word: &OsStr) -> Vec<u8> {
    let text = word.to_string_lossy();
    if !text.is_empty() && !text.contains([' ', '\t', '"', '&', '|', '<', '>', '^']) {
        return text.into_owned().into();
    }
    format!("\"{}\"", text.replace('"', "\\\"")).into()
}

/// The command on one line, for people to read.
pub fn line(argv: &[OsString]) -> String {
    let for_user = if sys::HAS_POSIX_SHELL { quote } else { quote_for_windows };
    let words: Vec<_> = argv.iter().map(|word| for_user(word)).collect();
    printable(&Lossy(&words.join(&b' ')).to_string())
}

//! Words as a shell reads them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use rangemark_format::text::Lossy;
use rangemark_trace::text::printable;

/// The word, quoted if a POSIX shell would otherwise change it.
pub fn quote(word: &OsStr) -> Vec<u8> {
    shlex::bytes::try_quote(word.as_bytes()).expect("no argument, variable or path has a NUL").into()
}

/// The command on one line, for people to read.
pub fn line(argv: &[OsString]) -> String {
    let words: Vec<_> = argv.iter().map(|word| quote(word)).collect();
    printable(&Lossy(&words.join(&b' ')).to_string())
}

//! Words as a shell reads them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use rangemark_format::text::Lossy;
use rangemark_trace::text::printable;

/// The word, quoted if any POSIX shell would otherwise change it.
pub fn quote(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_bytes();
    if !bytes.is_empty()
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+./:,=@%".contains(byte))
    {
        return bytes.into();
    }
    let parts: Vec<_> = bytes.split(|&byte| byte == b'\'').collect();
    [b"'", &*parts.join(&br"'\''"[..]), b"'"].concat()
}

/// The command on one line, for people to read.
pub fn line(argv: &[OsString]) -> String {
    let words: Vec<_> = argv.iter().map(|word| quote(word)).collect();
    printable(&Lossy(&words.join(&b' ')).to_string())
}

//! Splitting byte strings. The standard library's iterators would be compiled anew for each separator.

/// The parts before and after the first `separator`, if there is one.
pub(crate) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut rest = bytes;
    while let [first, after @ ..] = rest {
        if *first == separator {
            return Some((&bytes[..bytes.len() - rest.len()], after));
        }
        rest = after;
    }
    None
}

/// The part before the first `separator`, or all if there is none.
pub(crate) fn before_first(bytes: &[u8], separator: u8) -> &[u8] {
    match split_once(bytes, separator) {
        Some((before, _)) => before,
        None => bytes,
    }
}

/// The part after the last `separator`, or all if there is none.
pub(crate) fn after_last(mut bytes: &[u8], separator: u8) -> &[u8] {
    while let Some((_, after)) = split_once(bytes, separator) {
        bytes = after;
    }
    bytes
}

/// Whether `bytes` are `word`, in any case.
pub(crate) fn is_word(bytes: &[u8], word: &str) -> bool {
    bytes.eq_ignore_ascii_case(word.as_bytes())
}

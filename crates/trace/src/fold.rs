//! Folding names that differ only in their numbers, such as `GET /users/17`, into one: `GET /users/#`.

use rangemark_format::filter::glob;

use crate::text::{shorten, units};

/// A pattern is folded once it has more names than this.
pub(crate) const MAX_ALIKE: usize = 1000;
/// A run of hexadecimal digits that is this long is taken for an id, and not for a word.
const ID_DIGITS: usize = 8;

/// What to tell the user of a pattern that was folded.
pub fn note(pattern: &str) -> String {
    let limit = units::count(MAX_ALIKE as u64);
    format!("`{}` stands for more than {limit} names; --no-fold shows each", shorten(pattern, 100))
}

/// Puts into `pattern` the text with `#` for each number, hexadecimal id and UUID. False if it has none, or if one of
/// the user's `globs` would then match it differently.
pub fn to_pattern(text: &str, globs: &[String], pattern: &mut String) -> bool {
    pattern.clear();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let starts_word = !text[..text.len() - rest.len()].ends_with(char::is_alphanumeric);
        let digits = leading(rest.as_bytes(), u8::is_ascii_digit);
        let length = if starts_word { id_length(rest).max(digits) } else { digits };
        pattern.push(if length > 0 { '#' } else { first });
        rest = &rest[length.max(first.len_utf8())..];
    }
    let matches_alike =
        |own: &String| glob(own.as_bytes(), text.as_bytes()) == glob(own.as_bytes(), pattern.as_bytes());
    pattern != text && globs.iter().all(matches_alike)
}

/// The length of the id at the start of `text`, or 0. Hyphens may part its groups of digits.
fn id_length(text: &str) -> usize {
    let has_prefix = text.starts_with("0x");
    let mut end = if has_prefix { 2 } else { 0 };
    let mut digits = 0;
    let mut has_decimal = false;
    let mut length = 0;
    loop {
        let rest = &text.as_bytes()[end..];
        let group = &rest[..leading(rest, u8::is_ascii_alphanumeric)];
        if group.is_empty() || leading(group, u8::is_ascii_hexdigit) < group.len() {
            return length;
        }
        end += group.len();
        digits += group.len();
        has_decimal |= leading(group, u8::is_ascii_alphabetic) < group.len();
        if has_prefix || (has_decimal && digits >= ID_DIGITS) {
            length = end;
        }
        if rest.get(group.len()) != Some(&b'-') {
            return length;
        }
        end += 1;
    }
}

/// How many bytes at the start are of one class.
fn leading(bytes: &[u8], is_of_class: impl Fn(&u8) -> bool) -> usize {
    let mut count = 0;
    while count < bytes.len() && is_of_class(&bytes[count]) {
        count += 1;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(text: &str, globs: &[&str]) -> Option<String> {
        let (globs, mut pattern) = (Vec::from_iter(globs.iter().map(|&glob| glob.into())), String::new());
        to_pattern(text, &globs, &mut pattern).then_some(pattern)
    }

    #[test]
    fn numbers_and_ids_are_replaced_and_words_stay() {
        for (text, expected) in [
            ("GET /users/17/posts/3", "GET /users/#/posts/#"),
            ("layer12.é7", "layer#.é#"),
            ("request-3fa85f64-abcd-4562-b3fc-2c963f66afa6-done", "request-#-done"),
            ("commit a9612d1f, at 0x7ffe", "commit #, at #"),
            ("decade-1 of deadbeefcafe", "decade-# of deadbeefcafe"),
        ] {
            assert_eq!(folded(text, &[]).as_deref(), Some(expected));
        }
        assert_eq!(folded("no number", &[]), None);
    }

    #[test]
    fn a_name_that_the_user_singles_out_stays() {
        assert_eq!(folded("user 17", &["user 1?"]), None);
        assert_eq!(folded("user 27", &["user 1?", "user*"]).as_deref(), Some("user #"));
    }
}

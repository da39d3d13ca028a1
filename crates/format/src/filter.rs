//! The filter language of `RANGEMARK_FILTER` and `--filter`.

use crate::text::items;

/// Whether `filter` lets through something known by these texts (its name, domain and module).
///
/// The last glob that matches any of the texts decides, and a leading `-` excludes. What no glob
/// matches is kept if the list is empty or starts with an exclusion.
pub fn admits(filter: &[u8], texts: &[&[u8]]) -> bool {
    let mut verdict = true;
    for item in items(filter).rev() {
        let excluded = item.strip_prefix(b"-");
        let pattern = excluded.map_or(item, <[u8]>::trim_ascii);
        if texts.iter().any(|text| glob(pattern, text)) {
            return excluded.is_none();
        }
        verdict = excluded.is_some();
    }
    verdict
}

/// Matches the whole of `text`, ignoring ASCII case: `*` is any run and `?` one character.
pub fn glob(pattern: &[u8], text: &[u8]) -> bool {
    let (mut p, mut t) = (0, 0);
    let mut retry = None;
    while t < text.len() {
        match pattern.get(p) {
            Some(b'*') => {
                p += 1;
                retry = Some((p, t));
            }
            Some(b'?') => {
                p += 1;
                t += 1 + text[t + 1..].iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count();
            }
            Some(byte) if byte.eq_ignore_ascii_case(&text[t]) => (p, t) = (p + 1, t + 1),
            _ => {
                let Some((after_star, from)) = retry else { return false };
                (p, t) = (after_star, from + 1);
                retry = Some((p, t));
            }
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs() {
        for (pattern, text, expected) in [
            ("aten::*", "aten::add", true),
            ("*a*b", "xaxbxb", true),
            ("*a*b", "xaxbx", false),
            ("?", "漢", true),
            ("STEP", "step", true),
            ("step", "steps", false),
            ("*", "", true),
        ] {
            assert_eq!(glob(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} on {text}");
        }
    }

    #[test]
    fn the_last_match_wins_and_the_first_item_sets_the_default() {
        let admits = |filter: &str, name: &str| admits(filter.as_bytes(), &[name.as_bytes(), b"db"]);
        assert!(admits(" , ", "x"));
        assert!(admits("-y", "x") && !admits("y", "x"));
        assert!(admits("db, -y", "x") && !admits("db, - y", "y"));
        assert!(admits("-db,y", "y") && !admits("-db,y", "x"));
        assert!(admits("-y,z", "x"));
    }
}

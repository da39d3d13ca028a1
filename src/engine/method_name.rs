//! `Type::method`, from the compiler's name for a function nested in the method.
//!
//! That name is a path such as `<app::Store as app::Source>::load::{{closure}}::__RANGEMARK_SITE::__rangemark`. The
//! format of type names is not promised, so anything unexpected gives the function's own name.
//!
//! The searches are plain loops, because `str`'s own take long to compile.

/// The short name of the type or trait whose method is `function`; `None` for a free function.
pub fn owner<'a>(nested: &'a str, function: &str) -> Option<&'a str> {
    let mut path = nested;
    while !path.ends_with("::__RANGEMARK_SITE") {
        path = split_last(path, "::")?.0;
    }
    path = split_last(path, "::")?.0;
    while let Some(outer) = path.strip_suffix("::{{closure}}") {
        path = outer;
    }
    let (parent, last) = split_last(path, "::")?;
    if without_prefix(last, "r#") != function {
        return None;
    }
    let owner = last_segment(parent);
    let Some(qualified) = owner.strip_prefix("<") else {
        // A lower-case owner is a module or an enclosing function.
        let name = short_name(owner);
        return if first_char(name).is_uppercase() { Some(name) } else { None };
    };
    let qualified = qualified.strip_suffix(">")?;
    let (type_name, trait_name) = match qualified.strip_prefix("impl ") {
        Some(header) => match split_last(header, " for ") {
            Some((trait_name, type_name)) => (type_name, trait_name),
            None => (header, ""),
        },
        None => split_last(qualified, " as ").unwrap_or((qualified, "")),
    };
    // A blanket `impl`, a slice or a tuple goes by its trait.
    let mut name = short_name(type_name);
    if !first_char(name).is_alphabetic() {
        name = short_name(trait_name);
    }
    if first_char(name).is_alphabetic() { Some(name) } else { None }
}

/// `Vec` for `&mut alloc::vec::Vec<u8>`.
fn short_name(mut type_name: &str) -> &str {
    while let Some(referent) = type_name.strip_prefix("&") {
        type_name = referent;
    }
    let name = without_prefix(without_prefix(type_name, "mut "), "dyn ");
    let mut end = 0;
    while end < name.len() && !matches!(name.as_bytes()[end], b'<' | b'(' | b'[' | b' ') {
        end += 1;
    }
    last_segment(name.split_at(end).0)
}

fn last_segment(path: &str) -> &str {
    match split_last(path, "::") {
        Some((_, last)) => last,
        None => path,
    }
}

/// What is before and after the last `separator` that is outside angle brackets.
fn split_last<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let bytes = text.as_bytes();
    let mut depth = 0;
    let mut index = bytes.len();
    while index > 0 {
        index -= 1;
        match bytes[index] {
            b'>' if !bytes[..index].ends_with(b"-") => depth += 1,
            b'<' => depth -= 1,
            _ if depth == 0 && bytes[index..].starts_with(separator.as_bytes()) => {
                let (before, rest) = text.split_at(index);
                return Some((before, without_prefix(rest, separator)));
            }
            _ => {}
        }
    }
    None
}

fn without_prefix<'a>(text: &'a str, prefix: &str) -> &'a str {
    text.strip_prefix(prefix).unwrap_or(text)
}

fn first_char(text: &str) -> char {
    text.chars().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::owner;

    #[test]
    fn owners() {
        let cases = [
            ("app::load", None),
            ("app::main::load", None),
            ("app::Store::open::load::{{closure}}", None),
            ("app::db::Store::load", Some("Store")),
            ("app::Store<_, app::Key<_>>::load::{{closure}}::{{closure}}", Some("Store")),
            ("<app::Store<_> as core::convert::From<fn() -> u8>>::load", Some("Store")),
            ("<&mut app::Store<fn() -> u8> as app::Source>::load", Some("Store")),
            ("app::other::<impl app::Store<_>>::load", Some("Store")),
            ("app::other::<impl app::Source<u8> for app::Store>::load", Some("Store")),
            ("<u32 as app::Source>::load", Some("u32")),
            ("<_ as app::Source>::load", Some("Source")),
            ("<[app::Row] as app::Source>::load", Some("Source")),
            ("<dyn app::Source>::load", Some("Source")),
            ("<app::Store as app::Source>::load::Inner::load", Some("Inner")),
            ("app::Store::other", None),
            ("app::Store::unload", None),
            ("app::Store::r#load", Some("Store")),
            ("app::Übung::load", Some("Übung")),
            ("<app::Store<<u8 as app::Key>::Id> as app::Source>::load", Some("Store")),
            ("<(app::Row, app::Key) as app::Source>::load", Some("Source")),
        ];
        for (path, expected) in cases {
            assert_eq!(owner(&format!("{path}::__RANGEMARK_SITE::__rangemark"), "load"), expected, "{path}");
        }
    }
}

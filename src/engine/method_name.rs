//! `Type::method`, from the compiler's name for a function nested in the method.
//!
//! The format of type names is not promised. Anything unexpected gives the function's own name.

/// The short name of the type or trait whose method is `function`; `None` for a free function.
pub fn owner<'a>(nested: &'a str, function: &str) -> Option<&'a str> {
    let (mut path, _) = nested.rsplit_once("::__RANGEMARK_SITE::")?;
    while let Some(outer) = path.strip_suffix("::{{closure}}") {
        path = outer;
    }
    let owner = last_segment(path.strip_suffix(function)?.trim_end_matches("r#").strip_suffix("::")?);
    let Some(qualified) = owner.strip_prefix('<').and_then(|inside| inside.strip_suffix('>')) else {
        // A lower-case owner is a module or an enclosing function.
        return Some(short(owner)).filter(|name| name.starts_with(char::is_uppercase));
    };
    let (type_name, trait_name) = match qualified.strip_prefix("impl ") {
        Some(header) => split_outside_brackets(header, " for ").map_or((header, ""), |(of, on)| (on, of)),
        None => split_outside_brackets(qualified, " as ").unwrap_or((qualified, "")),
    };
    // A blanket `impl`, a slice or a tuple goes by its trait.
    [type_name, trait_name].into_iter().map(short).find(|name| name.starts_with(char::is_alphabetic))
}

/// `Vec` for `&mut alloc::vec::Vec<u8>`.
fn short(type_name: &str) -> &str {
    let referent = type_name.trim_start_matches('&').trim_start_matches("mut ").trim_start_matches("dyn ");
    let path = referent.split(['<', '(', '[', ' ']).next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default()
}

fn last_segment(mut path: &str) -> &str {
    while let Some((_, rest)) = split_outside_brackets(path, "::") {
        path = rest;
    }
    path
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0_i32;
    for (index, character) in text.char_indices() {
        let (before, rest) = text.split_at(index);
        match character {
            '<' => depth += 1,
            '>' if !before.ends_with('-') => depth -= 1,
            _ if depth == 0 && rest.starts_with(separator) => {
                return Some((before, &rest[separator.len()..]));
            }
            _ => {}
        }
    }
    None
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
        ];
        for (path, expected) in cases {
            assert_eq!(owner(&format!("{path}::__RANGEMARK_SITE::__rangemark"), "load"), expected, "{path}");
        }
    }
}

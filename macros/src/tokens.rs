//! Looking at tokens that are not parsed, and putting them back together.
//!
//! `macro_rules!` puts an invisible group around each fragment, such as `$e:expr`. The functions here
//! look through those groups, and keep their effect.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Type};

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

pub fn list(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

/// Whether `test` holds for the tokens from some position to the end of their group, at any depth.
pub fn anywhere(stream: TokenStream, test: &dyn Fn(&[TokenTree]) -> bool) -> bool {
    let tokens = list(stream);
    for index in 0..tokens.len() {
        if test(&tokens[index..]) {
            return true;
        }
        if matches!(&tokens[index], TokenTree::Group(group) if anywhere(group.stream(), test)) {
            return true;
        }
    }
    false
}

pub fn has_word(stream: TokenStream, words: &[&str]) -> bool {
    anywhere(stream, &|tokens| words.iter().any(|word| is_word(&tokens[0], word)))
}

pub fn has_macro_call(stream: TokenStream) -> bool {
    anywhere(stream, &|tokens| match tokens {
        [name, bang, TokenTree::Group(_), ..] if is_punct(bang, '!') => match name {
            TokenTree::Ident(_) => !is_word(name, "if") && !is_word(name, "while"),
            TokenTree::Group(path) => path.delimiter() == Delimiter::None,
            _ => false,
        },
        _ => false,
    })
}

/// The group of `{ … }`, also when it came as a fragment.
pub fn braces(token: &TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else { return None };
    match (group.delimiter(), &list(group.stream())[..]) {
        (Delimiter::Brace, _) => Some(group.clone()),
        (Delimiter::None, [only]) => braces(only),
        _ => None,
    }
}

/// Whether a statement can begin after these tokens.
pub fn ends_statement(before: &[TokenTree]) -> bool {
    before.last().is_none_or(|token| is_punct(token, ';') || braces(token).is_some())
}

/// A group with the delimiters and span of `original`, around other tokens.
pub fn regroup(original: &Group, stream: TokenStream) -> Group {
    let mut group = Group::new(original.delimiter(), stream);
    group.set_span(original.span());
    group
}

/// Joins tokens that were taken out of the user's code.
///
/// The compiler ignores an invisible group that a procedural macro has handled, so `$e * 2` would become
/// `1 + 1 * 2`. Such fragments get real parentheses.
pub fn rebuild(tokens: impl IntoIterator<Item = TokenTree>) -> TokenStream {
    let mut stream = TokenStream::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None && binds_loosely(&group) => {
                let mut parenthesized = Group::new(Delimiter::Parenthesis, rebuild(group.stream()));
                parenthesized.set_span(Span::mixed_site().located_at(group.span()));
                stream.extend([TokenTree::from(parenthesized)]);
            }
            _ => stream.extend([token]),
        }
    }
    stream
}

/// [`rebuild`] at every depth, for what `syn` has parsed and printed.
pub fn reprint(parsed: &impl ToTokens) -> TokenStream {
    let descend = |token| match token {
        TokenTree::Group(group) => regroup(&group, reprint(&group.stream())).into(),
        other => other,
    };
    rebuild(parsed.to_token_stream().into_iter().map(descend))
}

/// Whether an operator beside the fragment could take a part of it away.
fn binds_loosely(fragment: &Group) -> bool {
    // The `+` of a type, as in `&$object`.
    if let [first, rest @ ..] = &list(fragment.stream())[..] {
        if is_word(first, "dyn") || is_word(first, "impl") {
            return rest.iter().any(|token| is_punct(token, '+'))
                && syn::parse2::<Type>(fragment.stream()).is_ok();
        }
    }
    matches!(
        syn::parse2(fragment.stream()),
        Ok(Expr::Binary(_)
            | Expr::Cast(_)
            | Expr::Closure(_)
            | Expr::Field(_)
            | Expr::Range(_)
            | Expr::RawAddr(_)
            | Expr::Reference(_)
            | Expr::Struct(_)
            | Expr::Unary(_))
    )
}

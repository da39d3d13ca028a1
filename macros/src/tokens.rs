//! Reading and writing plain tokens.

use proc_macro::{Delimiter, Group, Literal, Spacing, Span, TokenStream, TokenTree};

/// A misuse of the attribute, and the token to blame.
pub struct Error {
    span: Span,
    message: String,
}

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    pub fn into_tokens(self) -> TokenStream {
        let message = TokenTree::from(Literal::string(&self.message));
        let call = template("compile_error! { $ }", &[&[message]]);
        let blame = |mut token: TokenTree| {
            token.set_span(self.span);
            token
        };
        call.into_iter().map(blame).collect()
    }
}

/// Parses `text` and puts the next of `holes` in place of each `$`.
///
/// The template's own tokens are hygienic: the user's code cannot see its variables, and lints know
/// that it came from a macro.
pub fn template(text: &str, holes: &[&[TokenTree]]) -> Vec<TokenTree> {
    fn fill(stream: TokenStream, holes: &mut std::slice::Iter<'_, &[TokenTree]>) -> Vec<TokenTree> {
        let mut filled = Vec::new();
        for mut token in stream {
            if is_punct(&token, '$') {
                filled.extend_from_slice(holes.next().expect("a value for each hole"));
                continue;
            }
            if let TokenTree::Group(group) = &token {
                token = regroup(group, fill(group.stream(), holes));
            }
            token.set_span(Span::mixed_site());
            filled.push(token);
        }
        filled
    }
    fill(text.parse().expect("templates are balanced"), &mut holes.iter())
}

/// A group with the delimiters and span of `original`, around other tokens.
pub fn regroup(original: &Group, tokens: Vec<TokenTree>) -> TokenTree {
    let mut group = Group::new(original.delimiter(), tokens.into_iter().collect());
    group.set_span(original.span());
    group.into()
}

pub fn contents(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// The tokens without the invisible groups that `macro_rules!` puts around its fragments.
/// Only for looking at: in an expression those groups act as parentheses.
pub fn flatten(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let open = |token: &TokenTree| match group(token, Delimiter::None) {
        Some(invisible) => flatten(&contents(invisible)),
        None => vec![token.clone()],
    };
    tokens.iter().flat_map(open).collect()
}

pub fn group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

pub fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

/// An identifier as people read it: `r#type` is `type`.
pub fn plain_name(ident: &TokenTree) -> String {
    ident.to_string().trim_start_matches("r#").to_owned()
}

/// Whether `test` holds for any token, however deeply nested.
pub fn any_token(tokens: &[TokenTree], test: &impl Fn(&TokenTree) -> bool) -> bool {
    tokens.iter().any(|token| match token {
        TokenTree::Group(group) => any_token(&contents(group), test),
        _ => test(token),
    })
}

/// Splits the leading `#[…]` and `#![…]` from what follows them.
pub fn split_attributes(tokens: &[TokenTree]) -> (&[TokenTree], &[TokenTree]) {
    let mut length = inner_attributes_length(tokens);
    while matches!(&tokens[length..], [hash, _, ..] if is_punct(hash, '#')) {
        length += 2;
    }
    tokens.split_at(length)
}

/// The number of tokens in the leading `#![…]`, which must stay first in their block.
pub fn inner_attributes_length(tokens: &[TokenTree]) -> usize {
    let is_inner = |three: &&[TokenTree]| is_punct(&three[0], '#') && is_punct(&three[1], '!');
    tokens.chunks_exact(3).take_while(is_inner).count() * 3
}

/// The first token outside all `<…>` for which `test` holds. A `>` that closes nothing is outside.
pub fn find_outside_angles(tokens: &[TokenTree], test: impl Fn(&TokenTree) -> bool) -> Option<usize> {
    let mut depth = 0_usize;
    let mut after_dash = false;
    for (index, token) in tokens.iter().enumerate() {
        let is_arrow = after_dash && is_punct(token, '>');
        after_dash =
            matches!(token, TokenTree::Punct(p) if p.as_char() == '-' && p.spacing() == Spacing::Joint);
        if is_arrow {
            continue;
        }
        if depth == 0 && test(token) {
            return Some(index);
        }
        if is_punct(token, '<') {
            depth += 1;
        } else if is_punct(token, '>') {
            depth = depth.saturating_sub(1);
        }
    }
    None
}

/// Splits a list of types, bounds or parameters at each `separator` outside `<…>`.
pub fn split_list(mut tokens: &[TokenTree], separator: char) -> Vec<&[TokenTree]> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let end = find_outside_angles(tokens, |token| is_punct(token, separator)).unwrap_or(tokens.len());
        parts.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    parts
}

//! Keeps the user's lint attributes true of the expanded code.
//!
//! An `#[allow]` of our own would clash with `#![forbid]`, so there is just one, for code that would
//! otherwise draw a false warning. Apart from that, an `#[expect]` of the user's becomes `#[allow]` where
//! the lint may no longer fire.

use proc_macro2::{Delimiter, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::{Attribute, Signature};

use crate::tokens::{anywhere, has_word, is_punct, is_word, list, regroup};

/// Lints about a parameter's variables, as opposed to its type.
const BINDING_LINTS: &[&str] = &["unused", "unused_assignments", "unused_mut", "unused_variables"];

/// For the attributes of a function or block. Many of Clippy's lints judge the shape of a whole body, or
/// skip what a macro has handled: `unused_async` and `missing_const_for_fn`, for example.
pub fn relax_clippy(attributes: &mut [Attribute]) {
    for attribute in attributes {
        if sets_lint_level(attribute) && has_word(attribute.to_token_stream(), &["clippy"]) {
            relax(attribute);
        }
    }
}

/// Returns the attributes for the `let` that takes over a parameter's pattern.
pub fn share_with_binding(attributes: &mut [Attribute]) -> TokenStream {
    let mut shared = TokenStream::new();
    for attribute in attributes {
        if attribute.path().is_ident("cfg") {
            attribute.to_tokens(&mut shared);
        } else if sets_lint_level(attribute) {
            let written = attribute.to_token_stream();
            relax(attribute);
            let fires_on_binding = has_word(written.clone(), BINDING_LINTS);
            shared.extend(if fires_on_binding { written } else { attribute.to_token_stream() });
        }
    }
    shared
}

/// An `#[allow]` if the code assigns to `mut self` or to a field of it. Once a block has captured `self`,
/// the compiler overlooks that its destructor may read the value.
pub fn allow_assignments_to_self(signature: &Signature, code: &TokenStream) -> TokenStream {
    let assigns = |tokens: &[TokenTree]| is_word(&tokens[0], "self") && is_assigned(&tokens[1..]);
    let Some(receiver) = signature.receiver() else { return TokenStream::new() };
    if receiver.mutability.is_some() && anywhere(code.clone(), &assigns) {
        return hygienic!(#[allow(unused_assignments)]);
    }
    TokenStream::new()
}

/// Whether these tokens, which follow a variable, are any fields and then `=`, `+=` or the like.
fn is_assigned(after: &[TokenTree]) -> bool {
    let mut operator = String::new();
    for token in after {
        match token {
            TokenTree::Punct(punct) if punct.as_char() != '.' => {
                operator.push(punct.as_char());
                if punct.spacing() == Spacing::Alone || (punct.as_char() == '=' && operator.len() > 1) {
                    break;
                }
            }
            TokenTree::Group(group) if group.delimiter() != Delimiter::Bracket => break,
            _ => {}
        }
    }
    operator.contains('=') && !["==", "!=", "<=", ">=", "=>"].contains(&operator.as_str())
}

/// Whether this is one of the bodies that Clippy prescribes word for word, unless a macro wrote it.
pub fn is_prescribed_by_clippy(name: &Ident, code: &TokenStream) -> bool {
    match &list(code.clone())[..] {
        [star, _] if name == "clone" => is_punct(star, '*'),
        [some, _] if name == "partial_cmp" => is_word(some, "Some"),
        _ => false,
    }
}

/// Whether the attribute sets the level of a lint, or may do so.
fn sets_lint_level(attribute: &Attribute) -> bool {
    ["allow", "expect", "warn", "deny", "forbid", "cfg_attr"]
        .iter()
        .any(|word| attribute.path().is_ident(word))
}

/// Turns each `expect` in the attribute into `allow`.
fn relax(attribute: &mut Attribute) {
    if !has_word(attribute.to_token_stream(), &["expect"]) {
        return;
    }
    if let Ok(mut relaxed) = Attribute::parse_outer.parse2(expect_to_allow(attribute.to_token_stream())) {
        *attribute = relaxed.remove(0);
    }
}

fn expect_to_allow(stream: TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(word) if word == "expect" => Ident::new("allow", Span::mixed_site()).into(),
        TokenTree::Group(group) => {
            let mut group = regroup(&group, expect_to_allow(group.stream()));
            // Clippy can be set to refuse an `#[allow]` that the user wrote.
            group.set_span(Span::mixed_site());
            group.into()
        }
        TokenTree::Punct(mut punct) => {
            punct.set_span(Span::mixed_site());
            punct.into()
        }
        other => other,
    };
    stream.into_iter().map(replace).collect()
}

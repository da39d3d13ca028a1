//! Finds the `async` block that a function's body ends in, by its tokens.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;

use crate::tokens::{braces, ends_statement, is_punct, is_word, list, rebuild, regroup};

/// An `async` block that is the value of a body: alone, in `Box::pin(…)`, or before `.boxed()`.
pub struct AsyncBlock {
    /// `async` or `async move`.
    pub keywords: TokenStream,
    pub braces: Group,
    /// The body's tokens on each side of the block, or of the parentheses if there are any.
    before: TokenStream,
    after: TokenStream,
    parentheses: Option<Group>,
}

impl AsyncBlock {
    pub fn find(code: &TokenStream) -> Option<Self> {
        let tokens = list(code.clone());
        let [before @ .., TokenTree::Group(arguments)] = &tokens[..] else { return None };
        if arguments.delimiter() != Delimiter::Parenthesis {
            return Self::at_end(&tokens, &[]);
        }
        match before {
            [expression @ .., _dot, method] if is_word(method, "boxed") || is_word(method, "boxed_local") => {
                Self::at_end(expression, &tokens[expression.len()..])
            }
            _ if ends_in_box_pin(before) => {
                let mut inside = list(arguments.stream());
                if is_punct(inside.last()?, ',') {
                    inside.pop();
                }
                let block = Self::at_end(&inside, &[])?;
                if !block.before.is_empty() {
                    return None;
                }
                Some(Self { before: rebuild(before.to_vec()), parentheses: Some(arguments.clone()), ..block })
            }
            _ => None,
        }
    }

    /// The block that `tokens` end in. `after` is what follows it in the body, such as `.boxed()`.
    fn at_end(tokens: &[TokenTree], after: &[TokenTree]) -> Option<Self> {
        let (last, rest) = tokens.split_last()?;
        let before = match rest {
            [before @ .., first, second] if is_word(first, "async") && is_word(second, "move") => before,
            [before @ .., keyword] if is_word(keyword, "async") => before,
            _ => return None,
        };
        if !starts_result(before) {
            return None;
        }
        Some(Self {
            keywords: rest[before.len()..].iter().cloned().collect(),
            braces: braces(last)?,
            before: rebuild(before.to_vec()),
            after: after.iter().cloned().collect(),
            parentheses: None,
        })
    }

    /// The body's code, with `future` in place of the block.
    pub fn replace(&self, mut future: TokenStream) -> TokenStream {
        if let Some(parentheses) = &self.parentheses {
            future = regroup(parentheses, future).into_token_stream();
        }
        TokenStream::from_iter([self.before.clone(), future, self.after.clone()])
    }
}

/// Whether the last expression after these tokens is the function's result, and not a part of something
/// larger, such as a closure.
fn starts_result(before: &[TokenTree]) -> bool {
    match before {
        [earlier @ .., keyword] if is_word(keyword, "return") => ends_statement(earlier),
        _ => ends_statement(before),
    }
}

/// Whether the tokens end in `Box::pin`, by any path, where the function's result can begin.
fn ends_in_box_pin(tokens: &[TokenTree]) -> bool {
    let [path @ .., owner, _colon, _second_colon, pin] = tokens else { return false };
    let in_path = |token: &&TokenTree| {
        is_punct(token, ':') || (matches!(token, TokenTree::Ident(_)) && !is_word(token, "return"))
    };
    let modules = path.iter().rev().take_while(in_path).count();
    is_word(owner, "Box") && is_word(pin, "pin") && starts_result(&path[..path.len() - modules])
}

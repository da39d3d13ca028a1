//! Lets `args(…)` of an `async fn` write `*id` for the variable of a pattern such as `Path(id)`.
//!
//! Release 1 gave such a variable as a reference, so its programs have `*id > 3` where the body has
//! `id > 3`. Both compile: a star in front of the variable follows a pointer if there is one, and
//! otherwise does nothing.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{FnArg, Pat, Signature};

use crate::begin::BeginCall;
use crate::tokens::{anywhere, has_word, is_punct, is_word, list, rebuild, regroup};

/// Rewrites each `*` in the arguments that stands before a variable of one of the signature's patterns.
pub fn make_optional(call: &BeginCall, signature: &Signature) -> BeginCall {
    let mut patterns = TokenStream::new();
    for input in &signature.inputs {
        let FnArg::Typed(parameter) = input else { continue };
        if signature.asyncness.is_some() && !is_name(&parameter.pat) {
            parameter.pat.to_tokens(&mut patterns);
        }
    }
    call.map_arguments(|value| rewrite(value, &patterns, &call.krate))
}

fn is_name(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Ident(binding) if binding.subpat.is_none())
}

fn rewrite(expression: TokenStream, patterns: &TokenStream, krate: &TokenStream) -> TokenStream {
    if !anywhere(expression.clone(), &|tokens| is_punct(&tokens[0], '*')) {
        return expression;
    }
    let tokens = list(expression);
    let mut output: Vec<TokenTree> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                output.push(regroup(group, rewrite(group.stream(), patterns, krate)).into());
            }
            TokenTree::Ident(name) if is_variable(name, &tokens[index + 1..], patterns) => {
                let mut place = name.to_token_stream();
                while ends_in_unary_star(&output) {
                    output.pop();
                    place = hygienic!(*{
                        #[allow(unused_imports)]
                        use #krate::__private::NoPointer as _;
                        #krate::__private::MaybePointer(&#place).follow()
                    });
                }
                output.extend(place);
            }
            _ => output.push(token.clone()),
        }
    }
    rebuild(output)
}

/// Whether a pattern has this word, and nothing after it binds more tightly than a star, as `.len()` does.
fn is_variable(name: &Ident, after: &[TokenTree], patterns: &TokenStream) -> bool {
    let continues = match after {
        [first, second, ..] if is_punct(first, '!') => !is_punct(second, '='),
        [first, second, ..] if is_punct(first, '.') => !is_punct(second, '.'),
        [TokenTree::Group(group), ..] => group.delimiter() != Delimiter::Brace,
        [first, ..] => is_punct(first, ':') || is_punct(first, '?'),
        [] => false,
    };
    !continues && has_word(patterns.clone(), &[&name.to_string()])
}

fn ends_in_unary_star(tokens: &[TokenTree]) -> bool {
    let [before @ .., star] = tokens else { return false };
    let expects_operand = |last: &TokenTree| match last {
        TokenTree::Punct(_) => !is_punct(last, '?'),
        _ => is_word(last, "if") || is_word(last, "match"),
    };
    is_punct(star, '*') && before.last().is_none_or(expects_operand)
}

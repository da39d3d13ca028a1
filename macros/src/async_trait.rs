//! Lets `args(…)` see the variables of a pattern in an `#[async_trait]` method.
//!
//! By the time we see such a method, the pattern has left the signature:
//!
//! ```text
//! fn area(&self, __arg1: (u32, u32)) -> Pin<Box<…>> {
//!     Box::pin(async move {
//!         let __self = self;
//!         let (width, height) = { let __arg1 = __arg1; __arg1 };
//!         let __ret: u32 = { …the user's block… };
//!         __ret
//!     })
//! }
//! ```
//!
//! So the arguments are evaluated in that block, before its last `let`.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};

use crate::async_block::AsyncBlock;
use crate::begin::BeginCall;
use crate::options::RecordedArgument;
use crate::tokens::{anywhere, braces, is_punct, is_word, list, rebuild, regroup};

/// The braces of the async block, with one more statement; `None` if no argument needs a pattern that is bound in it.
pub fn insert_after_patterns(
    call: &BeginCall,
    block: &AsyncBlock,
    statement: impl Fn(&BeginCall) -> TokenStream,
) -> Option<Group> {
    let tokens = list(block.braces.stream());
    let last_let = tokens.iter().rposition(|token| is_word(token, "let"))?;
    let (bindings, rest) = tokens.split_at(last_let);
    if !bindings.split(|token| is_punct(token, ';')).any(|binding| is_needed(binding, &call.arguments)) {
        return None;
    }

    let inserted = statement(&call.map_arguments(rename_self));
    let code = [rebuild(bindings.to_vec()), inserted, rebuild(rest.to_vec())];
    Some(regroup(&block.braces, TokenStream::from_iter(code)))
}

/// Whether this is `let PATTERN = { … __arg1 }`, with a word of the pattern in one of the arguments.
fn is_needed(binding: &[TokenTree], arguments: &[RecordedArgument]) -> bool {
    let [pattern @ .., _equals, value] = binding else { return false };
    let Some(value) = braces(value) else { return false };
    let Some(last) = value.stream().into_iter().last() else { return false };
    if !last.to_string().starts_with("__arg") {
        return false;
    }
    anywhere(pattern.iter().cloned().collect(), &|tokens| {
        let TokenTree::Ident(name) = &tokens[0] else { return false };
        // As text, because a format string may name it too.
        arguments.iter().any(|argument| argument.value.to_string().contains(&name.to_string()))
    })
}

/// `#[async_trait]` has moved `self` into a variable of another name.
fn rename_self(expression: TokenStream) -> TokenStream {
    let mut tokens = list(expression);
    for index in 0..tokens.len() {
        let starts_path = tokens.get(index + 1).is_some_and(|next| is_punct(next, ':'));
        tokens[index] = match &tokens[index] {
            TokenTree::Ident(word) if word == "self" && !starts_path => {
                Ident::new("__self", word.span()).into()
            }
            TokenTree::Group(group) => regroup(group, rename_self(group.stream())).into(),
            other => other.clone(),
        };
    }
    rebuild(tokens)
}

//! Traces an `async fn`.
//!
//! Polls can only be seen from outside a future, so the body moves into an inner `async` block, which the
//! function awaits through a wrapper. That must not change type inference, the order of drops or the warnings,
//! so the block is built as the compiler builds the function itself:
//!
//! ```text
//! async fn f(arg0: Pair) -> T {                   // was `(a, _): Pair`
//!     let output = ReturnTypeHint::new();
//!     if let Some(value) = output.none() { return value; }                  // 1
//!     return in_task(task, async move {
//!         if let Some(value) = output.none() { return value; }              // 1
//!         return if let Some(value) = output.none() { value } else {        // 2
//!             let mut arg0 = arg0; let (a, _) = arg0;                       // 3
//!             'body: { …the user's block… }                                 // 4
//!         };
//!     }).await;
//! }
//! ```
//!
//! 1. Never taken. The first `return` ties `output` to the function's return type, and the second ties the
//!    block's to `output`, so `?` and coercions in the body know their target. The type is not written out:
//!    it may be an `impl Trait`, even behind a macro.
//! 2. Clippy rejects an `async` block whose last expression is a future, hence the `return`. The branch
//!    that is never taken keeps that `return` reachable when the body is an endless loop.
//! 3. The block owns the parameters, and drops them after the body's temporaries: see `parameters`.
//! 4. These braces are of the user's edition, which decides whether the last expression's temporaries are
//!    dropped before or after the body's variables.
//!
//! With `args(…)`, the task begins inside the block instead, between 3 and 4, so that the arguments see the variables
//! that the body sees, with the same types. It goes into a `TaskSlot` outside the block, where the wrapper finds it.
//!
//! A future that is dropped before its first poll runs none of this, and drops its parameters as before.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{ReturnType, Signature};

use crate::begin::BeginCall;
use crate::body::FunctionBody;
use crate::parameters;
use crate::tokens::{ends_statement, has_macro_call, has_word, is_punct, is_word, list};

pub fn expand(call: &BeginCall, signature: &mut Signature, body: &FunctionBody) -> TokenStream {
    let krate = &call.krate;
    let begin = if call.arguments.is_empty() { TokenStream::new() } else { begin_in_slot(call) };
    let user_block = body.nested_block(body.code.clone());
    let rebound = parameters::rebind(signature, hygienic!(#begin #user_block));
    if never_returns(signature) {
        // Each `return` would be reported as unreachable.
        let AwaitedBlock { set_up, expression } = AwaitedBlock::new(call, body.block(rebound));
        return hygienic!(#set_up #expression);
    }

    let if_never = hygienic! {
        if let ::core::option::Option::Some(__rangemark_value) =
            #krate::__private::ReturnTypeHint::none(&__rangemark_output)
    };
    let tie_output = hygienic!(#if_never { return __rangemark_value; });
    let result = hygienic!(return #if_never { __rangemark_value } else { #rebound };);
    let AwaitedBlock { set_up, expression } =
        AwaitedBlock::new(call, body.block(hygienic!(#tie_output #result)));
    hygienic! {
        let __rangemark_output = #krate::__private::ReturnTypeHint::new();
        #tie_output
        #set_up
        return #expression;
    }
}

/// The code that awaits `async move BLOCK` as a task.
pub struct AwaitedBlock {
    /// Statements that must come before the expression.
    pub set_up: TokenStream,
    pub expression: TokenStream,
}

impl AwaitedBlock {
    /// With `args(…)`, the block must begin the task itself, by [`begin_in_slot`].
    pub fn new(call: &BeginCall, block: Group) -> Self {
        let krate = &call.krate;
        if call.arguments.is_empty() {
            let task = call.task();
            let expression = hygienic!(#krate::__private::in_task(#task, async move #block).await);
            return Self { set_up: TokenStream::new(), expression };
        }
        Self {
            set_up: hygienic!(let __rangemark_slot = &#krate::__private::TaskSlot::new();),
            expression: hygienic!(__rangemark_slot.wrap(async move #block).await),
        }
    }
}

/// The statement that begins the task inside an [`AwaitedBlock`].
pub fn begin_in_slot(call: &BeginCall) -> TokenStream {
    let task = call.task();
    hygienic!(__rangemark_slot.begin(#task);)
}

fn never_returns(signature: &Signature) -> bool {
    let ReturnType::Type(_, output) = &signature.output else { return false };
    syn::parse2::<syn::Token![!]>(output.to_token_stream()).is_ok()
}

/// Whether the body may hold a closure that learns its signature from an `impl Fn(…)` in the return type.
/// The compiler passes that knowledge to a function's own body only, never into an `async` block.
pub fn may_return_closure(signature: &Signature, code: &TokenStream) -> bool {
    let output = signature.output.to_token_stream();
    if !has_word(output.clone(), &["impl"]) && !has_macro_call(output.clone()) {
        return false;
    }
    if has_word(output, &["Fn", "FnMut", "FnOnce", "AsyncFn", "AsyncFnMut", "AsyncFnOnce"]) {
        return true;
    }
    // The bound may also hide in a macro or a supertrait. Then look for a closure where a statement can begin.
    let tokens = list(code.clone());
    for index in 0..tokens.len() {
        let (before, rest) = tokens.split_at(index);
        if ends_statement(before) && starts_closure(rest) {
            return true;
        }
    }
    false
}

fn starts_closure(tokens: &[TokenTree]) -> bool {
    match tokens {
        [first, rest @ ..] if is_word(first, "async") || is_word(first, "move") => starts_closure(rest),
        [first, ..] => is_punct(first, '|'),
        [] => false,
    }
}

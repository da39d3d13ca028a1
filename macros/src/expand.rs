//! Chooses how a function is traced, and writes it.
//!
//! A plain function gains a guard, and no closure or inner function, so `return`, `?` and
//! `#[track_caller]` are what they were:
//!
//! ```text
//! fn f() -> T {
//!     { let guard; 'body: { guard = begin(); …the user's code… } }
//! }
//! ```
//!
//! The guard is set inside the user's block, where the options can name its items. It is declared in a
//! block of this crate's edition, so it outlives the last expression's temporaries in every edition.
//! `async_fn` and `returned` explain the other kinds of function.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

use crate::async_block::AsyncBlock;
use crate::begin::BeginCall;
use crate::body::FunctionBody;
use crate::function::{FunctionEnd, FunctionItem};
use crate::options::TracedOptions;
use crate::returned::{self, ReturnedFuture};
use crate::{async_fn, async_trait, lints, parameters, stars};

enum FunctionKind {
    Plain,
    AsyncFn,
    /// An `async fn` whose body cannot move into an `async` block.
    AsyncFnInPlace,
    /// A plain function that returns a future.
    Returns(ReturnedFuture),
}

impl FunctionKind {
    fn of(function: &FunctionItem, body: &FunctionBody) -> Self {
        if function.signature.asyncness.is_none() {
            return match ReturnedFuture::find(function, &body.code) {
                Some(future) => Self::Returns(future),
                None => Self::Plain,
            };
        }
        if async_fn::may_return_closure(&function.signature, &body.code) {
            return Self::AsyncFnInPlace;
        }
        Self::AsyncFn
    }
}

/// Whether [`function`] would change the signature.
pub fn renames_parameters(function: &FunctionItem) -> bool {
    let FunctionEnd::Body(braces) = &function.ending else { return false };
    let kind = FunctionKind::of(function, &FunctionBody::new(braces.clone()));
    matches!(kind, FunctionKind::AsyncFn | FunctionKind::Returns(ReturnedFuture::AnyExit))
        && parameters::any_is_rebound(&function.signature)
}

/// The function, traced.
pub fn function(options: &TracedOptions, mut function: FunctionItem) -> TokenStream {
    let FunctionEnd::Body(braces) = &function.ending else { return function.into_token_stream() };
    let body = FunctionBody::new(braces.clone());
    let call = BeginCall::new(options, &function.signature.ident);
    let call = stars::make_optional(&call, &function.signature);

    let code = if cfg!(feature = "disabled") {
        if options.arguments().is_empty() && options.domain.is_none() {
            return function.into_token_stream();
        }
        check_only(&call, &body)
    } else {
        let kind = FunctionKind::of(&function, &body);
        let signature = &mut function.signature;
        match kind {
            FunctionKind::Plain => with_guard(call.range(), &body),
            FunctionKind::AsyncFn => async_fn::expand(&call, signature, &body),
            FunctionKind::AsyncFnInPlace => with_guard(call.task(), &body),
            FunctionKind::Returns(found) => returned::expand(found, &call, signature, &body),
        }
    };

    lints::relax_clippy(&mut function.attributes);
    let mut braces = body.block(TokenStream::from_iter([body.attributes.clone(), code]));
    if lints::is_prescribed_by_clippy(&function.signature.ident, &body.code) {
        braces.set_span(Span::mixed_site());
    }
    function.ending = FunctionEnd::Body(braces);
    function.into_token_stream()
}

/// The body, with the value of `begin` kept alive to its end.
fn with_guard(begin: TokenStream, body: &FunctionBody) -> TokenStream {
    let block =
        body.nested_block(FunctionBody::prepend(hygienic!(__rangemark_guard = #begin;), body.code.clone()));
    hygienic!({ let __rangemark_guard; #block })
}

/// For the `disabled` feature. What the options name stays used and type-checked, though it is never evaluated.
fn check_only(call: &BeginCall, body: &FunctionBody) -> TokenStream {
    let check = |range: TokenStream| hygienic!(if false { let __rangemark_guard = #range; });
    if let Some(block) = AsyncBlock::find(&body.code) {
        if let Some(checked) = async_trait::insert_after_patterns(call, &block, |call| check(call.range())) {
            return block.replace(hygienic!(async move #checked));
        }
    }
    FunctionBody::prepend(check(call.range()), body.code.clone())
}

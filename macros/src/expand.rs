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

use crate::body::Body;
use crate::function::{Ending, Function};
use crate::options::Options;
use crate::returned::{self, Returned};
use crate::site::Site;
use crate::{async_fn, async_trait, lints, parameters, stars};

enum Kind {
    Plain,
    AsyncFn,
    /// An `async fn` whose body cannot move into an `async` block.
    AsyncFnInPlace,
    /// A plain function that returns a future.
    Returns(Returned),
}

impl Kind {
    fn of(function: &Function, body: &Body) -> Self {
        if function.signature.asyncness.is_none() {
            return Returned::find(function, &body.code).map_or(Self::Plain, Self::Returns);
        }
        if async_fn::may_return_closure(&function.signature, &body.code) {
            return Self::AsyncFnInPlace;
        }
        Self::AsyncFn
    }
}

/// Whether [`function`] would change the signature.
pub fn renames_parameters(function: &Function) -> bool {
    let Ending::Body(braces) = &function.ending else { return false };
    let kind = Kind::of(function, &Body::new(braces.clone()));
    matches!(kind, Kind::AsyncFn | Kind::Returns(Returned::AnyExit))
        && parameters::any_is_rebound(&function.signature)
}

pub fn function(options: &Options, mut function: Function) -> TokenStream {
    let Ending::Body(braces) = &function.ending else { return function.into_token_stream() };
    let body = Body::new(braces.clone());
    let site = Site::new(options, &function.signature.ident);
    let site = stars::excuse(&site, &function.signature);

    let code = if cfg!(feature = "disabled") {
        if options.arguments().is_empty() && options.domain.is_none() {
            return function.into_token_stream();
        }
        check_only(&site, &body)
    } else {
        let kind = Kind::of(&function, &body);
        let signature = &mut function.signature;
        match kind {
            Kind::Plain => guard(site.range(), &body),
            Kind::AsyncFn => async_fn::expand(&site, signature, &body),
            Kind::AsyncFnInPlace => guard(site.task(), &body),
            Kind::Returns(found) => returned::expand(found, &site, signature, &body),
        }
    };

    lints::relax_clippy(&mut function.attributes);
    let mut braces = body.block(TokenStream::from_iter([body.attributes.clone(), code]));
    if lints::is_prescribed(&function.signature.ident, &body.code) {
        braces.set_span(Span::mixed_site());
    }
    function.ending = Ending::Body(braces);
    function.into_token_stream()
}

fn guard(begin: TokenStream, body: &Body) -> TokenStream {
    let block = body.nested_block(Body::prepend(hygienic!(__rangemark_guard = #begin;), body.code.clone()));
    hygienic!({ let __rangemark_guard; #block })
}

/// What the options name stays used and type-checked, though it is never evaluated.
fn check_only(site: &Site, body: &Body) -> TokenStream {
    let check = |range: TokenStream| hygienic!(if false { let __rangemark_guard = #range; });
    if let Some(block) = returned::AsyncBlock::find(&body.code) {
        if let Some(checked) = async_trait::insert_after_patterns(site, &block, |site| check(site.range())) {
            return block.replace(hygienic!(async move #checked));
        }
    }
    Body::prepend(check(site.range()), body.code.clone())
}

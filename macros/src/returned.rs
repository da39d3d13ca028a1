//! Traces a plain function whose real work happens in the future that it returns.
//!
//! The task begins at the call, and the future is wrapped. That changes its type, so it is done only
//! where the signature cannot tell: for an `async` block, whose type has no name, and for `impl Future`.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{PathArguments, ReturnType, Signature, Type, TypeParamBound};

use crate::async_block::AsyncBlock;
use crate::async_fn::{self, AwaitedBlock};
use crate::begin::BeginCall;
use crate::body::FunctionBody;
use crate::function::FunctionItem;
use crate::tokens::{has_macro_call, has_word, is_word, list};
use crate::{async_trait, parameters};

pub enum ReturnedFuture {
    /// The body ends in an `async` block.
    Block(AsyncBlock),
    /// `impl Future`, from the last expression.
    LastExpression,
    /// `impl Future`, maybe from a `return`, which a macro can hide. Every exit must give the same type,
    /// so the body becomes a closure, and the result of that is wrapped.
    AnyExit,
}

impl ReturnedFuture {
    pub fn find(function: &FunctionItem, code: &TokenStream) -> Option<Self> {
        let ReturnType::Type(_, output) = &function.signature.output else { return None };
        if let Some(block) = AsyncBlock::find(code) {
            return Some(Self::Block(block));
        }
        if !is_plain_impl_future(output) {
            return None;
        }
        if !has_word(code.clone(), &["return"]) && !has_macro_call(code.clone()) {
            return Some(Self::LastExpression);
        }
        // A closure would not see the caller's location.
        if function.attributes.iter().any(|attribute| attribute.path().is_ident("track_caller")) {
            return None;
        }
        Some(Self::AnyExit)
    }
}

pub fn expand(
    returned: ReturnedFuture,
    call: &BeginCall,
    signature: &mut Signature,
    body: &FunctionBody,
) -> TokenStream {
    let krate = &call.krate;
    let task = call.task();
    match returned {
        ReturnedFuture::Block(block) => {
            if let Some(braces) = async_trait::insert_after_patterns(call, &block, async_fn::begin_in_slot) {
                let AwaitedBlock { set_up, expression } = AwaitedBlock::new(call, braces);
                return block.replace(hygienic!(async move { #set_up return #expression; }));
            }
            let AsyncBlock { keywords, braces, .. } = &block;
            let code =
                block.replace(hygienic!(#krate::__private::in_task(__rangemark_task, #keywords #braces)));
            FunctionBody::prepend(hygienic!(let __rangemark_task = #task;), code)
        }
        ReturnedFuture::LastExpression => {
            let block =
                body.block(FunctionBody::prepend(hygienic!(__rangemark_task = #task;), body.code.clone()));
            hygienic! {
                let __rangemark_task;
                let __rangemark_future = #block;
                return #krate::__private::in_task(__rangemark_task, __rangemark_future);
            }
        }
        ReturnedFuture::AnyExit => {
            let block =
                body.block(FunctionBody::prepend(hygienic!(*__rangemark_task = #task;), body.code.clone()));
            let closure_body = body.block(parameters::rebind(signature, block.into_token_stream()));
            hygienic!(#krate::__private::call_in_task(move |__rangemark_task| #closure_body))
        }
    }
}

/// Whether this is `impl Future<…>` with no further bound that the wrapper would lack.
fn is_plain_impl_future(output: &Type) -> bool {
    const WRAPPER_TRAITS: [&str; 6] = ["Send", "Sync", "Unpin", "Sized", "UnwindSafe", "RefUnwindSafe"];
    let bounds = match output {
        Type::Group(fragment) => return is_plain_impl_future(&fragment.elem),
        Type::ImplTrait(opaque) => &opaque.bounds,
        _ => return false,
    };
    let mut is_future = false;
    for bound in bounds {
        let TypeParamBound::Trait(bound) = bound else { continue };
        let Some(name) = bound.path.segments.last() else { continue };
        if name.ident == "Future" && has_standard_arguments(&name.arguments) {
            is_future = true;
        } else if !WRAPPER_TRAITS.iter().any(|known| name.ident == known) {
            return false;
        }
    }
    is_future
}

/// Other traits are called `Future` too, such as the one with `Item` and `Error`.
fn has_standard_arguments(arguments: &PathArguments) -> bool {
    match &list(arguments.to_token_stream())[..] {
        [_open, first, ..] => is_word(first, "Output"),
        _ => true,
    }
}

//! Traces a plain function whose real work happens in the future that it returns.
//!
//! The task begins at the call, and the future is wrapped. That changes its type, so it is done only
//! where the signature cannot tell: for an `async` block, whose type has no name, and for `impl Future`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{PathArguments, ReturnType, Signature, Type, TypeParamBound};

use crate::body::Body;
use crate::function::Function;
use crate::site::Site;
use crate::tokens::{
    braces, ends_statement, has_macro_call, has_word, is_punct, is_word, list, rebuild, regroup,
};
use crate::{async_fn, async_trait, parameters};

pub enum Returned {
    /// The body ends in an `async` block.
    Block(AsyncBlock),
    /// `impl Future`, from the last expression.
    Tail,
    /// `impl Future`, maybe from a `return`, which a macro can hide. Every exit must give the same type,
    /// so the body becomes a closure, and the result of that is wrapped.
    AnyExit,
}

impl Returned {
    pub fn find(function: &Function, code: &TokenStream) -> Option<Self> {
        let ReturnType::Type(_, output) = &function.signature.output else { return None };
        if let Some(block) = AsyncBlock::find(code) {
            return Some(Self::Block(block));
        }
        if !is_plain_impl_future(output) {
            return None;
        }
        if !has_word(code.clone(), &["return"]) && !has_macro_call(code.clone()) {
            return Some(Self::Tail);
        }
        // A closure would not see the caller's location.
        if function.attributes.iter().any(|attribute| attribute.path().is_ident("track_caller")) {
            return None;
        }
        Some(Self::AnyExit)
    }
}

pub fn expand(returned: Returned, site: &Site, signature: &mut Signature, body: &Body) -> TokenStream {
    let (krate, task) = (&site.krate, site.task());
    match returned {
        Returned::Block(block) => {
            if let Some(braces) = async_trait::insert_after_patterns(site, &block, async_fn::begin_in_slot) {
                let (set_up, awaited) = async_fn::await_block(site, braces);
                return block.replace(hygienic!(async move { #set_up return #awaited; }));
            }
            let AsyncBlock { keywords, braces, .. } = &block;
            let code =
                block.replace(hygienic!(#krate::__private::in_task(__rangemark_task, #keywords #braces)));
            Body::prepend(hygienic!(let __rangemark_task = #task;), code)
        }
        Returned::Tail => {
            let block = body.block(Body::prepend(hygienic!(__rangemark_task = #task;), body.code.clone()));
            hygienic! {
                let __rangemark_task;
                let __rangemark_future = #block;
                return #krate::__private::in_task(__rangemark_task, __rangemark_future);
            }
        }
        Returned::AnyExit => {
            let block = body.block(Body::prepend(hygienic!(*__rangemark_task = #task;), body.code.clone()));
            let closure_body = body.block(parameters::rebind(signature, block.into_token_stream()));
            hygienic!(#krate::__private::call_in_task(move |__rangemark_task| #closure_body))
        }
    }
}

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
                let inside = list(arguments.stream());
                let length = inside.len() - usize::from(is_punct(inside.last()?, ','));
                let block = Self::at_end(&inside[..length], &[])?;
                if !block.before.is_empty() {
                    return None;
                }
                Some(Self { before: rebuild(before.to_vec()), parentheses: Some(arguments.clone()), ..block })
            }
            _ => None,
        }
    }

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

fn ends_in_box_pin(tokens: &[TokenTree]) -> bool {
    let [path @ .., owner, _, _, pin] = tokens else { return false };
    let in_path = |token: &&TokenTree| {
        is_punct(token, ':') || (matches!(token, TokenTree::Ident(_)) && !is_word(token, "return"))
    };
    let modules = path.iter().rev().take_while(in_path).count();
    is_word(owner, "Box") && is_word(pin, "pin") && starts_result(&path[..path.len() - modules])
}

/// Whether this is `impl Future<…>` with no further bound that the wrapper would lack.
fn is_plain_impl_future(output: &Type) -> bool {
    const KEPT: [&str; 6] = ["Send", "Sync", "Unpin", "Sized", "UnwindSafe", "RefUnwindSafe"];
    let bounds = match output {
        Type::Group(fragment) => return is_plain_impl_future(&fragment.elem),
        Type::ImplTrait(opaque) => &opaque.bounds,
        _ => return false,
    };
    let mut is_future = false;
    for bound in bounds {
        let TypeParamBound::Trait(bound) = bound else { continue };
        let Some(name) = bound.path.segments.last() else { continue };
        if name.ident == "Future" && is_standard(&name.arguments) {
            is_future = true;
        } else if !KEPT.iter().any(|kept| name.ident == kept) {
            return false;
        }
    }
    is_future
}

/// Other traits are called `Future` too, such as the one with `Item` and `Error`.
fn is_standard(arguments: &PathArguments) -> bool {
    match &list(arguments.to_token_stream())[..] {
        [_open, first, ..] => is_word(first, "Output"),
        _ => true,
    }
}

//! Hands a function's parameters to an `async move` block or a `move` closure that holds its body.
//!
//! Left to itself, the block would take only the parameters and fields that it mentions, and drop them in
//! the order of first mention. A function drops all of them, last first, and with each one the parts that
//! its pattern leaves unbound. So each pattern in the signature gives way to a variable that the body
//! cannot see, and the block opens by binding the patterns, in order. The user's variables are then
//! ordinary locals, and lints judge them as before.
//!
//! Two kinds of parameter stay in the signature. A reference has nothing to drop. `self` cannot be bound,
//! and need not be: what a block captures outlives its locals, as the first parameter should.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, FnArg, Ident, Pat, PatType, Receiver, ReceiverKind, Signature, Type};

use crate::lints;
use crate::tokens::has_word;

pub fn any_is_rebound(signature: &Signature) -> bool {
    signature.inputs.iter().any(|input| matches!(input, FnArg::Typed(parameter) if is_rebound(parameter)))
}

/// Renames the parameters, and returns a block that binds them as they were written and ends in `rest`.
///
/// Its braces are of this crate's edition, 2024, whatever the user's. So the temporaries of its last
/// expression are dropped before the parameters, which they may borrow.
pub fn rebind(signature: &mut Signature, rest: TokenStream) -> TokenStream {
    let mut statements = TokenStream::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        match input {
            FnArg::Receiver(receiver) => statements.extend(capture_whole(receiver)),
            FnArg::Typed(parameter) if is_rebound(parameter) => statements.extend(bind(index, parameter)),
            FnArg::Typed(_) => {}
        }
    }
    let allow = lints::allow_assignments_to_self(signature, &rest);
    hygienic!({ #statements #allow { #rest } })
}

fn is_rebound(parameter: &PatType) -> bool {
    // The compiler words its warnings about assignments differently for a captured variable.
    !is_reference(&parameter.ty) || has_word(parameter.pat.to_token_stream(), &["mut"])
}

fn is_reference(written: &Type) -> bool {
    match written {
        Type::Group(fragment) => is_reference(&fragment.elem),
        other => matches!(other, Type::Reference(_)),
    }
}

/// A statement that makes the block capture all of `self`, and not only the fields that it mentions.
fn capture_whole(receiver: &Receiver) -> TokenStream {
    if matches!(receiver.kind, ReceiverKind::Reference(..)) {
        return TokenStream::new();
    }
    let conditions = cfg_attributes(&receiver.attrs);
    let receiver = &receiver.self_token;
    hygienic!(#conditions let _ = &#receiver;)
}

/// Renames the parameter, and returns the statements that bind its pattern.
fn bind(index: usize, parameter: &mut PatType) -> TokenStream {
    let attributes = lints::share_with_binding(&mut parameter.attrs);
    let Some(name) = plain_name(&parameter.pat) else {
        let holder = Ident::new(&format!("__rangemark_arg{index}"), Span::mixed_site());
        let conditions = cfg_attributes(&parameter.attrs);
        let pattern = replace_pattern(parameter, &holder);
        // The first statement moves the whole value into the block. It is `mut` for `ref mut` in the pattern.
        return hygienic!(#conditions let mut #holder = #holder; #attributes let #pattern = #holder;);
    };
    // Documentation shows the parameter's name, so it stays, with another hygiene.
    let mut holder = name.clone();
    holder.set_span(Span::mixed_site().located_at(name.span()));
    let pattern = replace_pattern(parameter, &holder);
    // The compiler's warnings about unused values go by the initializer's span, so it needs an expression
    // with the user's. Parentheses or braces would not do.
    let initializer = quote_spanned!(name.span()=> (#holder,).0);
    hygienic!(#attributes let #pattern = #initializer;)
}

fn replace_pattern(parameter: &mut PatType, holder: &Ident) -> Pat {
    std::mem::replace(&mut parameter.pat, Pat::Verbatim(holder.to_token_stream()))
}

/// Every statement about a parameter needs these too.
fn cfg_attributes(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

/// The variable of `name` or `mut name`. With a capital, it is probably a unit struct.
fn plain_name(pattern: &Pat) -> Option<Ident> {
    let Pat::Ident(binding) = pattern else { return None };
    let is_capitalized = binding.ident.to_string().starts_with(char::is_uppercase);
    if binding.by_ref.is_some() || binding.subpat.is_some() || is_capitalized {
        return None;
    }
    Some(binding.ident.clone())
}

//! The `#[traced]` attribute. Use it through the `rangemark` crate, which documents it.
//!
//! One use goes through three steps: parse (`options`, `function`, `block`), validate (`valid`) and
//! expand (`expand`). Signatures are parsed. A body passes through as tokens, with its spans, which is
//! what keeps lints, coverage and editors working.
//!
//! # Going last
//!
//! The compiler expands an item's attributes from the top. Where other macros should see a function as
//! it was written, `#[traced]` only appends `#[traced_last]` to the function's attributes, and that one
//! does the work after them. This happens to each method of a traced block, and to a function whose
//! parameters are about to be renamed.
//!
//! Each module uses only those before it: `tokens`, `options`, `function`, `valid`, `lints`, `block`, `body`, `begin`,
//! `parameters`, `stars`, `async_block`, `async_trait`, `async_fn`, `returned`, `expand`.

#![warn(missing_docs)]

/// `quote!` with hygiene: the user's code cannot see the variables, and lints know that a macro wrote it.
///
/// Hygiene does not stop a constant or a unit struct in scope from turning `let name` into a pattern, so
/// our variables also begin with `__rangemark`.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

mod async_block;
mod async_fn;
mod async_trait;
mod begin;
mod block;
mod body;
mod expand;
mod function;
mod lints;
mod options;
mod parameters;
mod returned;
mod stars;
mod tokens;
mod valid;

use proc_macro2::TokenStream;
use quote::ToTokens;

use block::ImplOrTrait;
use function::FunctionItem;
use options::TracedOptions;

// The documentation is on the re-export, where its examples can run.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn traced(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    match annotate(options.into(), item.clone()) {
        Ok(expanded) => expanded.into(),
        // The item survives an error, so that one mistake gives one message.
        Err(error) => TokenStream::from_iter([error.into_compile_error(), item]).into(),
    }
}

/// Written by `#[traced]`, with options that it has checked.
///
/// The macros in between may have copied it to something that cannot be traced, which is left alone.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn traced_last(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    match (syn::parse2::<TracedOptions>(options.into()), syn::parse2::<FunctionItem>(item.clone().into())) {
        (Ok(options), Ok(function)) if valid::function(&function).is_ok() => {
            expand::function(&options, function).into()
        }
        _ => item,
    }
}

fn annotate(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let options: TracedOptions = syn::parse2(options)?;
    if let Ok(function) = syn::parse2::<FunctionItem>(item.clone()) {
        return annotate_function(options, function);
    }
    if options.skip.is_some() {
        return Ok(item);
    }
    let block: ImplOrTrait = syn::parse2(item)?;
    valid::block_options(&options)?;
    Ok(block.expand(&options))
}

fn annotate_function(mut options: TracedOptions, mut function: FunctionItem) -> syn::Result<TokenStream> {
    if let Some(block_options) = function.take_traced_last()? {
        options.inherit(block_options);
    }
    if options.skip.is_some() {
        return Ok(function.into_token_stream());
    }
    valid::function(&function)?;
    if !function.attributes.is_empty() && expand::renames_parameters(&function) {
        function.push_traced_last(&options);
        return Ok(function.into_token_stream());
    }
    Ok(expand::function(&options, function))
}

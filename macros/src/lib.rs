//! The `#[traced]` attribute. Use it through the `rangemark` crate, which documents it.
//!
//! It has no dependencies, so that no library waits for a parser to build on its account. That is
//! possible because it needs only the outline of a function: bodies, types and expressions pass
//! through as tokens, with their spans, which is also what keeps lints, coverage and editors working.

mod expand;
mod function;
mod future;
mod items;
mod options;
mod parameters;
mod tokens;

use proc_macro::TokenStream;

// The documentation is on the re-export, where its examples can run.
#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn traced(options: TokenStream, item: TokenStream) -> TokenStream {
    let expanded =
        options::Options::parse(options).and_then(|options| items::annotate(&options, item.clone()));
    // The item survives an error, so that one mistake gives one message.
    expanded.unwrap_or_else(|error| error.into_tokens().into_iter().chain(item).collect())
}

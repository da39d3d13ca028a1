//! The call of the crate's own macro that begins a range or a task.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::options::{DomainOption, OptionValue, RecordedArgument, TracedOptions};

/// The parts of a call of `__annotate!`.
#[derive(Clone)]
pub struct BeginCall {
    /// The path of the `rangemark` crate.
    pub krate: TokenStream,
    pub arguments: Vec<RecordedArgument>,
    domain: TokenStream,
    name: TokenStream,
}

impl BeginCall {
    pub fn new(options: &TracedOptions, function: &Ident) -> Self {
        let krate = options.crate_path();
        let domain = match &options.domain {
            None => hygienic!(#krate::__private::APP),
            Some(OptionValue { value: DomainOption::Static(path), .. }) => hygienic!(#path),
            Some(OptionValue { value: DomainOption::Name(name), .. }) => hygienic!(*{
                static __RANGEMARK_DOMAIN: #krate::Domain = #krate::Domain::new(#name);
                &__RANGEMARK_DOMAIN
            }),
        };
        let function = function.unraw().to_string();
        let name = match &options.name {
            Some(OptionValue { value, .. }) => hygienic!(literal #value),
            None => hygienic!(function #function),
        };
        Self { krate, arguments: options.arguments().to_vec(), domain, name }
    }

    /// The same call, with each argument's expression rewritten.
    pub fn map_arguments(&self, rewrite: impl Fn(TokenStream) -> TokenStream) -> Self {
        let mut call = self.clone();
        for argument in &mut call.arguments {
            argument.value = rewrite(argument.value.clone());
        }
        call
    }

    /// An expression of type `Range`.
    pub fn range(&self) -> TokenStream {
        self.expression(hygienic!(range))
    }

    /// An expression of type `Task`.
    pub fn task(&self) -> TokenStream {
        self.expression(hygienic!(task))
    }

    fn expression(&self, kind: TokenStream) -> TokenStream {
        let Self { krate, domain, name, .. } = self;
        let mut pairs = TokenStream::new();
        for RecordedArgument { key, value } in &self.arguments {
            // A value of the wrong type is blamed on the value.
            let span = Span::mixed_site().located_at(value.span());
            pairs.extend(quote_spanned!(span=> #key = &(#value),));
        }
        hygienic!(#krate::__annotate!(#kind, #domain, #name, #pairs))
    }
}

//! The call of the crate's own macro that begins a range or a task.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::options::{Argument, Domain, Given, Options};

pub struct Site<'a> {
    pub krate: TokenStream,
    pub arguments: &'a [Argument],
    domain: TokenStream,
    name: TokenStream,
}

impl<'a> Site<'a> {
    pub fn new(options: &'a Options, function: &Ident) -> Self {
        let krate = options.crate_path();
        let domain = match &options.domain {
            None => hygienic!(#krate::__private::APP),
            Some(Given { value: Domain::Static(path), .. }) => hygienic!(#path),
            Some(Given { value: Domain::Name(name), .. }) => hygienic!(*{
                static __RANGEMARK_DOMAIN: #krate::Domain = #krate::Domain::new(#name);
                &__RANGEMARK_DOMAIN
            }),
        };
        let function = function.unraw().to_string();
        let name = match &options.name {
            Some(Given { value, .. }) => hygienic!(literal #value),
            None => hygienic!(function #function),
        };
        Self { krate, arguments: options.arguments(), domain, name }
    }

    pub fn with_arguments<'b>(&self, arguments: &'b [Argument]) -> Site<'b> {
        Site { krate: self.krate.clone(), arguments, domain: self.domain.clone(), name: self.name.clone() }
    }

    /// An expression of type `Range`.
    pub fn range(&self) -> TokenStream {
        self.begin(hygienic!(range))
    }

    /// An expression of type `Task`.
    pub fn task(&self) -> TokenStream {
        self.begin(hygienic!(task))
    }

    fn begin(&self, kind: TokenStream) -> TokenStream {
        let Self { krate, domain, name, .. } = self;
        let mut pairs = TokenStream::new();
        for Argument { key, value } in self.arguments {
            // A value of the wrong type is blamed on the value.
            let span = Span::mixed_site().located_at(value.span());
            pairs.extend(quote_spanned!(span=> #key = &(#value),));
        }
        hygienic!(#krate::__annotate!(#kind, #domain, #name, #pairs))
    }
}

//! A function or method: a parsed signature, and a body of tokens.

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Result, Signature, Token, Visibility};

use crate::options::TracedOptions;
use crate::tokens::{braces, reprint};

pub struct FunctionItem {
    pub attributes: Vec<Attribute>,
    visibility: Visibility,
    defaultness: Option<Token![default]>,
    pub signature: Signature,
    pub ending: FunctionEnd,
}

pub enum FunctionEnd {
    Body(Group),
    Semicolon(Token![;]),
}

impl FunctionItem {
    /// Appends the attribute that traces this function after its other macros have run.
    pub fn push_traced_last(&mut self, options: &TracedOptions) {
        let krate = options.crate_path();
        let inside = hygienic!(#krate::__private::traced_last(#options));
        // The attribute's place is what `line!()` reports, so each method gets its own line.
        let attribute = quote_spanned!(self.signature.ident.span()=> #[#inside]);
        self.attributes.extend(Attribute::parse_outer.parse2(attribute).expect("it is well formed"));
    }

    /// Removes the attribute that a traced block has appended, and returns the block's options.
    pub fn take_traced_last(&mut self) -> Result<Option<TracedOptions>> {
        let is_ours = |attribute: &Attribute| {
            attribute.path().segments.last().is_some_and(|last| last.ident == "traced_last")
        };
        let Some(index) = self.attributes.iter().position(is_ours) else { return Ok(None) };
        Ok(Some(self.attributes.remove(index).parse_args()?))
    }
}

impl Parse for FunctionItem {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let defaultness = input.parse()?;
        let signature = input.parse()?;
        let ending = if input.peek(Token![;]) {
            FunctionEnd::Semicolon(input.parse()?)
        } else if let Some(body) = braces(&input.parse()?) {
            FunctionEnd::Body(body)
        } else {
            return Err(input.error("expected a body"));
        };
        Ok(Self { attributes, visibility, defaultness, signature, ending })
    }
}

impl ToTokens for FunctionItem {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, visibility, defaultness, signature, ending } = self;
        let signature = reprint(signature);
        tokens.extend(quote!(#(#attributes)* #visibility #defaultness #signature));
        match ending {
            FunctionEnd::Body(body) => body.to_tokens(tokens),
            FunctionEnd::Semicolon(semicolon) => semicolon.to_tokens(tokens),
        }
    }
}

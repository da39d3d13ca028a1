//! An `impl` block or a trait.
//!
//! The block traces nothing itself: it appends `#[traced_last]` to each method. So macros on the block,
//! such as `#[async_trait]`, run first. So does a method's own `#[traced]`, under any name or behind
//! `cfg_attr`, and that one takes over the block's options.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Meta, Result, Token, Visibility, braced};

use crate::function::FunctionItem;
use crate::options::TracedOptions;
use crate::tokens::{braces, rebuild, regroup};
use crate::{lints, valid};

pub struct ImplOrTrait {
    attributes: Vec<Attribute>,
    /// From the visibility to the `where` clause.
    header: TokenStream,
    braces: Group,
    members: Vec<BlockMember>,
}

enum BlockMember {
    Method(Box<FunctionItem>),
    /// One token of anything else.
    Other(TokenTree),
}

impl ImplOrTrait {
    pub fn expand(mut self, options: &TracedOptions) -> TokenStream {
        let mut members = TokenStream::new();
        for member in self.members {
            match member {
                BlockMember::Method(mut method) => {
                    annotate(&mut method, options);
                    method.to_tokens(&mut members);
                }
                BlockMember::Other(token) => members.extend(rebuild([token])),
            }
        }
        lints::relax_clippy(&mut self.attributes);
        let members = regroup(&self.braces, members);
        let Self { attributes, header, .. } = self;
        quote!(#(#attributes)* #header #members)
    }
}

fn annotate(method: &mut FunctionItem, options: &TracedOptions) {
    // Inside a traced block, a plain `#[traced(…)]` needs no import.
    for attribute in &mut method.attributes {
        let (Meta::Path(path) | Meta::List(syn::MetaList { path, .. })) = &mut attribute.meta else {
            continue;
        };
        if path.is_ident("traced") {
            let krate = options.crate_path();
            *path = syn::parse_quote!(#krate::#path);
        }
    }
    if valid::function(method).is_ok() {
        method.push_traced_last(options);
    }
}

impl Parse for ImplOrTrait {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility: Visibility = input.parse()?;
        let defaultness: Option<Token![default]> = input.parse()?;
        let unsafety: Option<Token![unsafe]> = input.parse()?;
        if !input.peek(Token![impl]) && !input.peek(Token![trait]) {
            return Err(Error::new(
                input.span(),
                "`#[traced]` goes on a function, an `impl` block or a trait",
            ));
        }
        let mut header = quote!(#visibility #defaultness #unsafety);
        // Every token but the last, which is the braces, belongs to the header.
        loop {
            let ahead = input.fork();
            let token: TokenTree = ahead.parse()?;
            if !ahead.is_empty() {
                header.extend(rebuild([token]));
                input.advance_to(&ahead);
                continue;
            }
            let Some(braces) = braces(&token) else { return Err(input.error("expected `{`")) };
            let content;
            braced!(content in input);
            return Ok(Self { attributes, header, braces, members: members(&content)? });
        }
    }
}

fn members(input: ParseStream) -> Result<Vec<BlockMember>> {
    let mut members = Vec::new();
    while !input.is_empty() {
        let ahead = input.fork();
        if let Ok(method) = ahead.parse() {
            members.push(BlockMember::Method(method));
            input.advance_to(&ahead);
        } else {
            members.push(BlockMember::Other(input.parse()?));
        }
    }
    Ok(members)
}

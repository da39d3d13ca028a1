//! What stands between the parentheses of `#[traced(…)]`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Path, Result, Token, parenthesized, token};

use crate::tokens::reprint;

/// An option's value, and the keyword that introduced it.
pub struct OptionValue<T> {
    pub keyword: Span,
    pub value: T,
}

#[derive(Default)]
pub struct TracedOptions {
    pub name: Option<OptionValue<LitStr>>,
    pub domain: Option<OptionValue<DomainOption>>,
    pub args: Option<OptionValue<Vec<RecordedArgument>>>,
    pub krate: Option<OptionValue<Path>>,
    pub skip: Option<OptionValue<()>>,
}

pub enum DomainOption {
    Name(LitStr),
    Static(Path),
}

/// `key = value`. The short form `key` has itself as the value.
#[derive(Clone)]
pub struct RecordedArgument {
    pub key: Ident,
    pub value: TokenStream,
}

impl TracedOptions {
    /// Completes a method's options with those of its block.
    pub fn inherit(&mut self, block: Self) {
        if self.domain.is_none() {
            self.domain = block.domain;
        }
        if self.krate.is_none() {
            self.krate = block.krate;
        }
    }

    pub fn arguments(&self) -> &[RecordedArgument] {
        match &self.args {
            Some(given) => &given.value,
            None => &[],
        }
    }

    /// The path of the `rangemark` crate.
    pub fn crate_path(&self) -> TokenStream {
        match &self.krate {
            Some(given) => given.value.to_token_stream(),
            None => hygienic!(::rangemark),
        }
    }
}

impl Parse for TracedOptions {
    fn parse(input: ParseStream) -> Result<Self> {
        const EXPECTED: &str = "expected `name = \"…\"`, `domain = …`, `args(…)`, `crate = …` or `skip`";
        let mut options = Self::default();
        while skip_commas(input) {
            let Ok(keyword) = input.call(Ident::parse_any) else { return Err(input.error(EXPECTED)) };
            match keyword.to_string().as_str() {
                "name" => set(&mut options.name, &keyword, name(&keyword, input)?)?,
                "domain" => set(&mut options.domain, &keyword, domain(&keyword, input)?)?,
                "args" => set(&mut options.args, &keyword, arguments(&keyword, input)?)?,
                "crate" => set(&mut options.krate, &keyword, crate_path(&keyword, input)?)?,
                "skip" => set(&mut options.skip, &keyword, skip(input)?)?,
                _ => return Err(Error::new(keyword.span(), EXPECTED)),
            }
            if !at_end_of_entry(input) {
                return Err(input.error("expected `,`"));
            }
        }
        Ok(options)
    }
}

/// Writes the options as `#[traced_last(…)]` reads them.
impl ToTokens for TracedOptions {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if let Some(OptionValue { value, .. }) = &self.name {
            tokens.extend(quote!(name = #value,));
        }
        match &self.domain {
            Some(OptionValue { value: DomainOption::Name(name), .. }) => {
                tokens.extend(quote!(domain = #name,))
            }
            Some(OptionValue { value: DomainOption::Static(path), .. }) => {
                tokens.extend(quote!(domain = #path,))
            }
            None => {}
        }
        if let Some(OptionValue { value, .. }) = &self.krate {
            tokens.extend(quote!(crate = #value,));
        }
        let pairs = self.arguments().iter().map(|RecordedArgument { key, value }| quote!(#key = #value));
        tokens.extend(quote!(args(#(#pairs),*)));
    }
}

/// Returns whether another entry follows.
fn skip_commas(input: ParseStream) -> bool {
    while input.parse::<Token![,]>().is_ok() {}
    !input.is_empty()
}

fn at_end_of_entry(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

fn set<T>(option: &mut Option<OptionValue<T>>, keyword: &Ident, value: T) -> Result<()> {
    if option.is_some() {
        return Err(given_twice(keyword));
    }
    *option = Some(OptionValue { keyword: keyword.span(), value });
    Ok(())
}

fn given_twice(word: &Ident) -> Error {
    Error::new(word.span(), format!("`{word}` is given twice"))
}

/// The value of `keyword = value`.
fn assigned<T>(
    keyword: &Ident,
    input: ParseStream,
    expected: &str,
    parse: fn(ParseStream) -> Result<T>,
) -> Result<T> {
    if input.parse::<Token![=]>().is_err() || at_end_of_entry(input) {
        return Err(Error::new(keyword.span(), format!("expected `{keyword} =` and {expected}")));
    }
    let start = input.span();
    match parse(input) {
        Ok(value) if at_end_of_entry(input) => Ok(value),
        _ => Err(Error::new(start, format!("expected {expected}"))),
    }
}

fn name(keyword: &Ident, input: ParseStream) -> Result<LitStr> {
    assigned(keyword, input, "a string literal", |input| input.parse())
}

fn domain(keyword: &Ident, input: ParseStream) -> Result<DomainOption> {
    assigned(keyword, input, "a string literal or the path of a `static Domain`", |input| {
        if input.peek(LitStr) {
            Ok(DomainOption::Name(input.parse()?))
        } else {
            Ok(DomainOption::Static(input.call(Path::parse_mod_style)?))
        }
    })
}

fn crate_path(keyword: &Ident, input: ParseStream) -> Result<Path> {
    assigned(keyword, input, "a path without quotes, such as `my_crate::rangemark`", Path::parse_mod_style)
}

fn skip(input: ParseStream) -> Result<()> {
    if at_end_of_entry(input) {
        return Ok(());
    }
    let value: TokenTree = input.parse()?;
    Err(Error::new(
        value.span(),
        "`skip` takes no value: arguments are recorded only if `args(…)` lists them",
    ))
}

fn arguments(keyword: &Ident, input: ParseStream) -> Result<Vec<RecordedArgument>> {
    if !input.peek(token::Paren) {
        return Err(Error::new(keyword.span(), "expected `args(a, b = expression)`"));
    }
    let list;
    parenthesized!(list in input);
    let mut arguments: Vec<RecordedArgument> = Vec::new();
    while skip_commas(&list) {
        let argument = argument(&list)?;
        if arguments.iter().any(|earlier| earlier.key == argument.key) {
            return Err(given_twice(&argument.key));
        }
        arguments.push(argument);
    }
    Ok(arguments)
}

fn argument(input: ParseStream) -> Result<RecordedArgument> {
    let malformed = Error::new(input.span(), "expected a parameter, or `key = expression`");
    let Ok(key) = input.call(Ident::parse_any) else { return Err(malformed) };
    if at_end_of_entry(input) && key != "self" {
        return Ok(RecordedArgument { value: key.to_token_stream(), key });
    }
    if input.parse::<Token![=]>().is_err() || at_end_of_entry(input) {
        return Err(malformed);
    }
    let value: Expr = input.parse()?;
    if !at_end_of_entry(input) {
        return Err(input.error("expected `,`"));
    }
    Ok(RecordedArgument { key, value: reprint(&value) })
}

//! The few places at which a function's body is cut. Its statements are never parsed.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::Item;
use syn::parse::{ParseStream, Parser};

use crate::tokens::{has_word, is_punct, list, rebuild, regroup};

pub struct FunctionBody {
    /// With the user's span, which gives a block its edition and its place in coverage.
    braces: Group,
    /// The leading `#![…]`. They apply to the whole function, and must stay first in it.
    pub attributes: TokenStream,
    /// Everything else.
    pub code: TokenStream,
}

impl FunctionBody {
    pub fn new(braces: Group) -> Self {
        let tokens = list(braces.stream());
        let is_attribute = |three: &&[TokenTree]| is_punct(&three[0], '#') && is_punct(&three[1], '!');
        // An inner attribute is three tokens: `#`, `!` and the brackets.
        let length = tokens.chunks_exact(3).take_while(is_attribute).count() * 3;
        let (attributes, code) = split(braces.stream(), length);
        Self { braces, attributes, code }
    }

    /// `code` in the user's braces.
    pub fn block(&self, code: TokenStream) -> Group {
        regroup(&self.braces, code)
    }

    /// [`block`](Self::block) as an expression inside other braces. The label keeps `unused_braces` quiet.
    pub fn nested_block(&self, code: TokenStream) -> TokenStream {
        let block = self.block(code);
        quote_spanned!(self.braces.span_open()=> '_rangemark_body: #block)
    }

    /// `code` with one more statement at the start. It goes after the leading items, or Clippy would
    /// blame the user for items after statements.
    pub fn prepend(statement: TokenStream, code: TokenStream) -> TokenStream {
        let length = leading_items_length.parse2(code.clone()).unwrap_or(0);
        let (items, statements) = split(code, length);
        TokenStream::from_iter([items, statement, statements])
    }
}

/// The first `length` tokens, and the rest.
fn split(stream: TokenStream, length: usize) -> (TokenStream, TokenStream) {
    if length == 0 {
        return (TokenStream::new(), stream);
    }
    let mut tokens = stream.into_iter();
    (rebuild(tokens.by_ref().take(length)), rebuild(tokens))
}

/// The number of tokens in the items that open a block.
fn leading_items_length(input: ParseStream) -> syn::Result<usize> {
    let ahead = input.fork();
    let mut length = 0;
    while let Ok(item) = ahead.parse::<Item>() {
        if let Item::Macro(call) = item {
            // Any other macro may be a statement, which is to be timed.
            if !has_word(call.mac.path.to_token_stream(), &["macro_rules", "thread_local", "lazy_static"]) {
                break;
            }
        }
        while input.cursor() < ahead.cursor() {
            input.parse::<TokenTree>()?;
            length += 1;
        }
    }
    input.parse::<TokenStream>()?;
    Ok(length)
}

//! Finds the functions that one use of the attribute covers, and refuses what it cannot serve.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::expand;
use crate::function::{Function, block, item_length, keyword_index};
use crate::options::Options;
use crate::tokens::{
    Error, contents, flatten, group, inner_attributes_length, is_punct, is_word, regroup, split_attributes,
};

pub fn annotate(options: &Options, item: TokenStream) -> Result<TokenStream, Error> {
    if options.skip.is_some() {
        return Ok(item);
    }
    let tokens = reveal(&item.into_iter().collect::<Vec<_>>());
    let keyword = keyword_index(&tokens).map(|index| &tokens[index]);
    let annotated = if let Some(function) = Function::parse(&tokens) {
        annotate_function(options, &function)?
    } else if keyword.is_some_and(|word| is_word(word, "impl") || is_word(word, "trait")) {
        annotate_block(options, &tokens)?
    } else {
        let span = keyword.map_or_else(Span::call_site, TokenTree::span);
        return Err(Error::new(span, "`#[traced]` goes on a function, an `impl` block or a trait"));
    };
    Ok(annotated.into_iter().collect())
}

/// Opens the invisible group around an item that came through `macro_rules!`.
fn reveal(item: &[TokenTree]) -> Vec<TokenTree> {
    let (attributes, rest) = split_attributes(item);
    match rest {
        [TokenTree::Group(only)] if only.delimiter() == Delimiter::None => {
            [attributes, &reveal(&contents(only))].concat()
        }
        _ => item.to_vec(),
    }
}

fn annotate_function(options: &Options, function: &Function) -> Result<Vec<TokenTree>, Error> {
    if let Some(keyword) = &function.const_keyword {
        let message = "a `const fn` cannot be traced, since it may run at compile time";
        return Err(Error::new(keyword.span(), message));
    }
    let message = "this function has no body to trace: put `#[traced]` on its implementations";
    let body = function.body.as_ref().ok_or_else(|| Error::new(function.name.span(), message))?;
    Ok(expand::function(options, function, body))
}

fn annotate_block(options: &Options, item: &[TokenTree]) -> Result<Vec<TokenTree>, Error> {
    if let Some(given) = options.name.as_ref().or(options.args.as_ref()) {
        return Err(Error::new(given.keyword, "this option belongs on a method, not on the whole block"));
    }
    let Some((body, head)) = item.split_last().and_then(|(last, head)| Some((block(last)?, head))) else {
        return Ok(item.to_vec());
    };
    let tokens = contents(&body);
    let (attributes, mut rest) = tokens.split_at(inner_attributes_length(&tokens));
    let mut members = attributes.to_vec();
    let mut errors = Vec::new();
    while !rest.is_empty() {
        let member;
        (member, rest) = rest.split_at(item_length(rest));
        let (own_options, bare) = take_attribute(&reveal(member));
        match annotate_member(options, own_options, &bare) {
            Ok(annotated) => members.extend(annotated),
            Err(error) => {
                errors.extend(error.into_tokens());
                members.extend(bare);
            }
        }
    }
    Ok([&errors, head, &[regroup(&body, members)]].concat())
}

fn annotate_member(
    block_options: &Options,
    own_options: Option<TokenStream>,
    member: &[TokenTree],
) -> Result<Vec<TokenTree>, Error> {
    if let Some(own) = own_options {
        let options = Options::parse(own)?.inheriting(block_options);
        return Ok(annotate(&options, member.iter().cloned().collect())?.into_iter().collect());
    }
    match Function::parse(member) {
        Some(function) if function.const_keyword.is_none() && function.body.is_some() => {
            annotate_function(block_options, &function)
        }
        _ => Ok(member.to_vec()),
    }
}

/// Removes a member's own `#[traced(…)]` or `#[some::path::traced(…)]`, and returns its options.
fn take_attribute(member: &[TokenTree]) -> (Option<TokenStream>, Vec<TokenTree>) {
    for (index, attribute) in split_attributes(member).0.chunks_exact(2).enumerate() {
        let Some(brackets) = group(&attribute[1], Delimiter::Bracket) else { continue };
        let inside = flatten(&contents(brackets));
        let list = inside.last().and_then(|last| group(last, Delimiter::Parenthesis));
        let path = &inside[..inside.len() - usize::from(list.is_some())];
        if path.last().is_some_and(|last| is_word(last, "traced")) && !path.iter().any(|t| is_punct(t, '=')) {
            let options = list.map(proc_macro::Group::stream).unwrap_or_default();
            return (Some(options), [&member[..2 * index], &member[2 * index + 2..]].concat());
        }
    }
    (None, member.to_vec())
}

//! What stands between the parentheses of `#[traced(…)]`.

use proc_macro::{Delimiter, Span, TokenStream, TokenTree};

use crate::tokens::{
    Error, contents, find_outside_angles, flatten, group, is_punct, is_word, split_list, template,
};

/// An option's value, and the keyword that introduced it.
#[derive(Clone)]
pub struct Given {
    pub keyword: Span,
    pub value: Vec<TokenTree>,
}

#[derive(Clone, Default)]
pub struct Options {
    /// A string literal.
    pub name: Option<Given>,
    /// A string literal, or the path of a `static Domain`.
    pub domain: Option<Given>,
    /// `key = &(expression),` for each argument.
    pub args: Option<Given>,
    /// The path of the `rangemark` crate.
    pub krate: Option<Given>,
    pub skip: Option<Given>,
}

impl Options {
    pub fn parse(stream: TokenStream) -> Result<Self, Error> {
        let tokens = flatten(&stream.into_iter().collect::<Vec<_>>());
        let mut options = Self::default();
        for option in split_list(&tokens, ',') {
            let Some((keyword, rest)) = option.split_first() else { continue };
            let (slot, value) = match keyword.to_string().as_str() {
                "name" => (&mut options.name, name(keyword, rest)?),
                "domain" => (&mut options.domain, domain(keyword, rest)?),
                "args" => (&mut options.args, arguments(keyword, rest)?),
                "crate" => (&mut options.krate, crate_path(keyword, rest)?),
                "skip" if rest.is_empty() => (&mut options.skip, Vec::new()),
                "skip" => {
                    let message =
                        "`skip` takes no value: arguments are recorded only if `args(…)` lists them";
                    return Err(Error::new(rest[0].span(), message));
                }
                _ => {
                    let message = "expected `name = \"…\"`, `domain = …`, `args(…)`, `crate = …` or `skip`";
                    return Err(Error::new(keyword.span(), message));
                }
            };
            if slot.replace(Given { keyword: keyword.span(), value }).is_some() {
                return Err(Error::new(keyword.span(), format!("`{keyword}` is given twice")));
            }
        }
        Ok(options)
    }

    /// These options of a method, completed by those of its block.
    pub fn inheriting(mut self, block: &Self) -> Self {
        self.domain = self.domain.or_else(|| block.domain.clone());
        self.krate = self.krate.or_else(|| block.krate.clone());
        self
    }
}

/// The value of `keyword = value`, if `accept` likes it.
fn assigned(
    keyword: &TokenTree,
    rest: &[TokenTree],
    expected: &str,
    accept: impl Fn(&[TokenTree]) -> bool,
) -> Result<Vec<TokenTree>, Error> {
    match rest {
        [equals, value @ ..] if is_punct(equals, '=') && !value.is_empty() => match accept(value) {
            true => Ok(value.to_vec()),
            false => Err(Error::new(value[0].span(), format!("expected {expected}"))),
        },
        _ => Err(Error::new(keyword.span(), format!("expected `{keyword} =` and {expected}"))),
    }
}

fn name(keyword: &TokenTree, rest: &[TokenTree]) -> Result<Vec<TokenTree>, Error> {
    assigned(keyword, rest, "a string literal", is_string)
}

fn domain(keyword: &TokenTree, rest: &[TokenTree]) -> Result<Vec<TokenTree>, Error> {
    let expected = "a string literal or the path of a `static Domain`";
    assigned(keyword, rest, expected, |value| is_string(value) || is_path(value))
}

fn crate_path(keyword: &TokenTree, rest: &[TokenTree]) -> Result<Vec<TokenTree>, Error> {
    assigned(keyword, rest, "a path without quotes, such as `my_crate::rangemark`", is_path)
}

pub fn is_string(value: &[TokenTree]) -> bool {
    matches!(value, [TokenTree::Literal(text)] if text.to_string().starts_with(['"', 'r']))
}

fn is_path(value: &[TokenTree]) -> bool {
    value.iter().all(|token| matches!(token, TokenTree::Ident(_)) || is_punct(token, ':'))
        && matches!(value.last(), Some(TokenTree::Ident(_)))
}

/// Turns `(n, len = v.len())` into `n = &(n), len = &(v.len()),`.
fn arguments(keyword: &TokenTree, rest: &[TokenTree]) -> Result<Vec<TokenTree>, Error> {
    let list = match rest {
        [list] => group(list, Delimiter::Parenthesis),
        _ => None,
    };
    let tokens =
        contents(list.ok_or_else(|| Error::new(keyword.span(), "expected `args(a, b = expression)`"))?);
    let mut pairs = Vec::new();
    let mut keys = Vec::new();
    for argument in split_expressions(&tokens) {
        let key = flatten(&argument[..1]);
        let value = match (&key[..], &argument[1..]) {
            ([key @ TokenTree::Ident(_)], []) if !is_word(key, "self") => &argument[..1],
            ([TokenTree::Ident(_)], [equals, value @ ..]) if is_punct(equals, '=') && !value.is_empty() => {
                value
            }
            _ => return Err(Error::new(argument[0].span(), "expected a parameter, or `key = expression`")),
        };
        let text = key[0].to_string();
        if keys.contains(&text) {
            return Err(Error::new(key[0].span(), format!("`{text}` is given twice")));
        }
        keys.push(text);
        let mut borrowed = template("&($)", &[value]);
        for token in &mut borrowed {
            // A value of the wrong type is blamed on the value.
            token.set_span(token.span().located_at(value[0].span()));
        }
        pairs.extend(template("$ = $,", &[&key, &borrowed]));
    }
    Ok(pairs)
}

/// Splits at commas. In an expression `<` is a comparison, except after `::`.
fn split_expressions(tokens: &[TokenTree]) -> Vec<&[TokenTree]> {
    let mut parts = Vec::new();
    let (mut start, mut index) = (0, 0);
    while index < tokens.len() {
        if index > 0 && is_punct(&tokens[index - 1], ':') && is_punct(&tokens[index], '<') {
            let inside = &tokens[index + 1..];
            index += find_outside_angles(inside, |token| is_punct(token, '>')).unwrap_or(0);
        } else if is_punct(&tokens[index], ',') {
            parts.push(&tokens[start..index]);
            start = index + 1;
        }
        index += 1;
    }
    parts.push(&tokens[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

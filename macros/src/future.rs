//! Recognises a plain function whose real work happens in the future that it returns.

use std::ops::Range;

use proc_macro::{Delimiter, TokenTree};

use crate::function::block;
use crate::tokens::{any_token, contents, flatten, group, is_punct, is_word, regroup, split_list, template};

/// The statements with `wrap` applied to the future that they return; `None` if they return none,
/// or if a wrapper could change what compiles.
pub fn wrap_returned(
    statements: &[TokenTree],
    return_type: &[TokenTree],
    wrap: impl Fn(&[TokenTree]) -> Vec<TokenTree>,
) -> Option<Vec<TokenTree>> {
    if return_type.is_empty() {
        return None;
    }
    if let Some(found) = trailing_async_block(statements) {
        return Some(
            [&statements[..found.start], &wrap(&statements[found.clone()]), &statements[found.end..]]
                .concat(),
        );
    }
    // What `async_trait` and `async_recursion` write.
    if let [before @ .., TokenTree::Group(arguments)] = statements {
        let inside = contents(arguments);
        let is_async_block = trailing_async_block(&inside).is_some_and(|found| found.start == 0);
        if is_async_block
            && matches!(before, [.., owner, _, _, pin] if is_word(owner, "Box") && is_word(pin, "pin"))
        {
            return Some(
                [before, &[regroup(arguments, wrap_returned(&inside, return_type, wrap)?)]].concat(),
            );
        }
    }
    // An early `return` would yield the bare future, and so a second type.
    let returns_early = any_token(statements, &|token| is_word(token, "return"));
    (is_plain_impl_future(return_type) && !returns_early).then(|| wrap(&template("{ $ }", &[statements])))
}

/// Finds `async { … }` or `async move { … }` as the last expression, with or without `.boxed()`.
fn trailing_async_block(statements: &[TokenTree]) -> Option<Range<usize>> {
    let expression = match statements {
        [before @ .., comma] if is_punct(comma, ',') => before,
        [before @ .., _, method, call]
            if (is_word(method, "boxed") || is_word(method, "boxed_local"))
                && group(call, Delimiter::Parenthesis).is_some() =>
        {
            before
        }
        _ => statements,
    };
    let (last, before) = expression.split_last()?;
    block(last)?;
    let before = match before {
        [before @ .., keyword, capture] if is_word(keyword, "async") && is_word(capture, "move") => before,
        [before @ .., keyword] if is_word(keyword, "async") => before,
        _ => return None,
    };
    // Anything else in front makes the block part of a larger expression, such as a closure.
    let starts_statement = before.last().is_none_or(|token| is_punct(token, ';') || block(token).is_some());
    starts_statement.then_some(before.len()..expression.len())
}

/// Whether this is `impl Future<…>` with no further bound that a wrapper would lack.
fn is_plain_impl_future(return_type: &[TokenTree]) -> bool {
    let tokens = flatten(return_type);
    let Some((_, bounds)) = tokens.split_first().filter(|(first, _)| is_word(first, "impl")) else {
        return false;
    };
    let trait_name = |bound: &[TokenTree]| {
        let path = bound.split(|token| is_punct(token, '<')).next()?;
        path.last().filter(|_| !is_punct(&path[0], '\'')).map(ToString::to_string)
    };
    let names: Vec<String> = split_list(bounds, '+').into_iter().filter_map(trait_name).collect();
    names.iter().any(|name| name == "Future")
        && names.iter().all(|name| ["Future", "Send", "Sync", "Unpin", "use"].contains(&name.as_str()))
}

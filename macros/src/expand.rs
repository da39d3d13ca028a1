//! Writes the traced function.
//!
//! A plain function gains one statement and nothing else: no closure and no inner function, so
//! `return`, `?`, `#[track_caller]` and the order of drops are what they were.

use proc_macro::{Delimiter, Group, Literal, TokenTree};

use crate::function::{Function, item_length, keyword_index};
use crate::options::{Options, is_string};
use crate::tokens::{
    contents, find_outside_angles, flatten, inner_attributes_length, is_punct, is_word, plain_name, regroup,
    template,
};
use crate::{future, parameters};

pub fn function(options: &Options, function: &Function, body: &Group) -> Vec<TokenTree> {
    let site = Site::new(options, function);
    let tokens = contents(body);
    let (attributes, code) = tokens.split_at(inner_attributes_length(&tokens));
    let (items, statements) = code.split_at(leading_items_length(code));
    let mut list = TokenTree::from(function.parameters.clone());

    let code = if cfg!(feature = "disabled") {
        // What the options name stays used and type-checked, though never evaluated.
        let names_something = options.args.is_some() || options.domain.is_some();
        let check = template("if false { let _guard = $; }", &[&site.begin("range")]);
        [items, if names_something { &check } else { &[] }, statements].concat()
    } else if function.is_async {
        let handover = parameters::hand_over(&function.parameters, code, &site.arguments);
        list = handover.list;
        let output = fix_output(&site.krate, function.return_type());
        let inner = regroup(body, [items, &handover.prologue, &output, statements].concat());
        let future = site.wrap(&template("async move $", &[&[inner]]));
        let holes = [&handover.peek[..], &site.begin("task"), &handover.attributes, &future];
        template("let task = { $ $ }; $ let future = $; future.await", &holes)
    } else if let Some(wrapped) = future::wrap_returned(statements, function.return_type(), |f| site.wrap(f))
    {
        template("$ let task = $; $", &[items, &site.begin("task"), &wrapped])
    } else {
        template("$ let _guard = $; $", &[items, &site.begin("range"), statements])
    };
    [&function.head[..], &[list], &function.tail, &[regroup(body, [attributes, &code].concat())]].concat()
}

/// What the crate's own macros need to know about this function.
struct Site {
    krate: Vec<TokenTree>,
    domain: Vec<TokenTree>,
    name: Vec<TokenTree>,
    arguments: Vec<TokenTree>,
}

impl Site {
    fn new(options: &Options, function: &Function) -> Self {
        let krate =
            options.krate.as_ref().map_or_else(|| template("::rangemark", &[]), |path| path.value.clone());
        let domain = match &options.domain {
            None => template("$::__private::APP", &[&krate]),
            Some(name) if is_string(&name.value) => template(
                "*{ static __RANGEMARK_DOMAIN: $::Domain = $::Domain::new($); &__RANGEMARK_DOMAIN }",
                &[&krate, &krate, &name.value],
            ),
            Some(path) => path.value.clone(),
        };
        let name = match &options.name {
            Some(name) => template("literal $", &[&name.value]),
            None => template("function $", &[&[Literal::string(&plain_name(&function.name)).into()]]),
        };
        let arguments = options.args.as_ref().map(|list| list.value.clone()).unwrap_or_default();
        Self { krate, domain, name, arguments }
    }

    /// The expression that begins a `range` or a `task`.
    fn begin(&self, kind: &str) -> Vec<TokenTree> {
        let call = format!("$::__annotate!({kind}, $, $, $)");
        template(&call, &[&self.krate, &self.domain, &self.name, &self.arguments])
    }

    fn wrap(&self, future: &[TokenTree]) -> Vec<TokenTree> {
        template("$::__private::in_task(task, $)", &[&self.krate, future])
    }
}

/// The number of tokens in the items that open a body. Our statement goes after them, or Clippy would
/// blame the user for items after statements.
fn leading_items_length(code: &[TokenTree]) -> usize {
    const KEYWORDS: [&str; 10] =
        ["use", "const", "static", "type", "fn", "struct", "enum", "impl", "trait", "mod"];
    let mut length = 0;
    while let Some(index) = keyword_index(&code[length..]) {
        let rest = &code[length + index..];
        let is_const_block = matches!(rest, [word, TokenTree::Group(next), ..]
            if is_word(word, "const") && next.delimiter() == Delimiter::Brace);
        if is_const_block || !KEYWORDS.iter().any(|word| is_word(&rest[0], word)) {
            break;
        }
        length += item_length(&code[length..]);
    }
    length
}

/// A `return` that never runs, and gives an async block the function's return type, so that `?` and
/// coercions in it work as they did.
fn fix_output(krate: &[TokenTree], return_type: &[TokenTree]) -> Vec<TokenTree> {
    let output = match &flatten(return_type)[..] {
        [] => template("()", &[]),
        [never] if is_punct(never, '!') => return Vec::new(),
        _ => infer_opaque(return_type),
    };
    template(
        "if let ::core::option::Option::Some(output) = $::__private::none::<$>() { return output; }",
        &[krate, &output],
    )
}

/// The type with `_` in place of each `impl Trait`, which an expression may not name.
fn infer_opaque(mut tokens: &[TokenTree]) -> Vec<TokenTree> {
    let mut inferred = Vec::new();
    while let Some((first, rest)) = tokens.split_first() {
        tokens = rest;
        if is_word(first, "impl") {
            let ends = |token: &TokenTree| [',', '>', ';'].iter().any(|&end| is_punct(token, end));
            tokens = &rest[find_outside_angles(rest, ends).unwrap_or(rest.len())..];
            inferred.extend(template("_", &[]));
        } else if let TokenTree::Group(group) = first {
            inferred.push(regroup(group, infer_opaque(&contents(group))));
        } else {
            inferred.push(first.clone());
        }
    }
    inferred
}

//! Hands the parameters of an `async fn` to an inner `async move` block, unnoticed.
//!
//! The block must own them: one that borrowed a `Cell` would not be `Send`. But left to itself it
//! takes only those that it mentions, and drops them in the order of first mention, whereas a function
//! drops them all, last first. So the block opens by mentioning each one, last first. Binding them
//! afresh would do the same, at the price of another copy of each inside the future; that is kept for
//! functions with a pattern among their parameters, where nothing else gives the right order.

use proc_macro::{Group, Ident, Span, TokenTree};

use crate::tokens::{
    any_token, contents, flatten, is_punct, is_word, plain_name, regroup, split_attributes, split_list,
    template,
};

pub struct Handover {
    /// The parameter list, in which each pattern has become a name.
    pub list: TokenTree,
    /// Statements for the function itself, which let `args(…)` see into patterns.
    pub peek: Vec<TokenTree>,
    /// The first statements of the inner block.
    pub prologue: Vec<TokenTree>,
    /// Attributes for the statement that holds the inner block.
    pub attributes: Vec<TokenTree>,
}

struct Parameter<'a> {
    attributes: &'a [TokenTree],
    pattern: Vec<TokenTree>,
    /// The colon and the type; empty for a short `self`.
    typed: &'a [TokenTree],
    /// The variable that holds the whole value.
    holder: TokenTree,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Receiver,
    Name,
    Ignored,
    Pattern,
}

impl<'a> Parameter<'a> {
    fn parse(index: usize, tokens: &'a [TokenTree]) -> Self {
        let (attributes, rest) = split_attributes(tokens);
        let (pattern, typed) = rest.split_at(type_colon(rest));
        let fresh = Ident::new(&format!("__arg{index}"), Span::mixed_site()).into();
        let (kind, holder) = match &flatten(pattern)[..] {
            [.., last] if is_word(last, "self") => (Kind::Receiver, last.clone()),
            [only] if is_word(only, "_") => (Kind::Ignored, fresh),
            [name @ TokenTree::Ident(_)] => (Kind::Name, name.clone()),
            [first, name @ TokenTree::Ident(_)] if is_word(first, "mut") => (Kind::Name, name.clone()),
            _ => (Kind::Pattern, fresh),
        };
        Self { attributes, pattern: pattern.to_vec(), typed, holder, kind }
    }

    fn holder(&self) -> &[TokenTree] {
        std::slice::from_ref(&self.holder)
    }

    /// The `#[cfg]` attributes, which every statement about this parameter needs too.
    fn conditions(&self) -> Vec<TokenTree> {
        let is_cfg = |attribute: &&[TokenTree]| any_token(attribute, &|token| is_word(token, "cfg"));
        self.attributes.chunks(2).filter(is_cfg).flatten().cloned().collect()
    }

    /// Attributes for a statement of ours that uses a parameter which the user marked as unused.
    fn excuse(&self) -> Vec<TokenTree> {
        let needed = self.kind == Kind::Name && plain_name(&self.holder).starts_with('_');
        template(if needed { "#[allow(clippy::used_underscore_binding)]" } else { "" }, &[])
    }

    fn mention(&self) -> Vec<TokenTree> {
        template("$ $ let _ = &$;", &[&self.conditions(), &self.excuse(), self.holder()])
    }

    /// Whether the code holds `parameter.field = …` or the like, for a `mut` parameter.
    fn has_field_assigned(&self, code: &[TokenTree]) -> bool {
        let name = self.holder.to_string();
        let assigns = |after: &[TokenTree]| {
            let operator =
                after.iter().skip_while(|token| !matches!(token, TokenTree::Punct(p) if p.as_char() != '.'));
            after.first().is_some_and(|dot| is_punct(dot, '.'))
                && operator.take(3).any(|token| is_punct(token, '='))
        };
        self.pattern.first().is_some_and(|first| is_word(first, "mut"))
            && code.iter().enumerate().any(|(index, token)| match token {
                TokenTree::Group(group) => self.has_field_assigned(&contents(group)),
                _ => is_word(token, &name) && assigns(&code[index + 1..]),
            })
    }

    /// Being mentioned hides that a parameter is unused. A stand-in with its span draws the warning.
    fn unused_stand_in(&self, users: &[TokenTree]) -> Vec<TokenTree> {
        let name = plain_name(&self.holder);
        let uses = |token: &TokenTree| match token {
            TokenTree::Literal(text) => [format!("{{{name}"), format!("{name}$")]
                .iter()
                .any(|capture| text.to_string().contains(capture)),
            _ => plain_name(token) == name,
        };
        if self.kind != Kind::Name || name.starts_with('_') || any_token(users, &uses) {
            return Vec::new();
        }
        template("$ let $ = 0_u8;", &[self.attributes, self.holder()])
    }

    fn rebinding(&self) -> Vec<TokenTree> {
        let (conditions, holder) = (&self.conditions(), self.holder());
        match self.kind {
            // It cannot be bound, and need not be: what the block captured outlives its variables.
            Kind::Receiver => self.mention(),
            Kind::Name => {
                template("$ $ let $ = $;", &[self.attributes, &self.excuse(), &self.pattern, holder])
            }
            Kind::Ignored | Kind::Pattern => template(
                "$ let mut $ = $; $ let _ = &mut $; $ let $ = $;",
                &[conditions, holder, holder, conditions, holder, self.attributes, &self.pattern, holder],
            ),
        }
    }
}

/// The position of the `:` between pattern and type.
fn type_colon(tokens: &[TokenTree]) -> usize {
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        match token {
            TokenTree::Punct(colon) if colon.as_char() == ':' => {
                let is_path = colon.spacing() == proc_macro::Spacing::Joint
                    && tokens.get(index + 1).is_some_and(|next| is_punct(next, ':'));
                if !is_path {
                    break;
                }
                index += 2;
            }
            _ => index += 1,
        }
    }
    index
}

/// `body` is the function's, and `recorded` holds the expressions of `args(…)`.
pub fn hand_over(list: &Group, body: &[TokenTree], recorded: &[TokenTree]) -> Handover {
    let tokens = contents(list);
    let parts = split_list(&tokens, ',').into_iter().enumerate();
    let parameters: Vec<_> = parts.map(|(index, part)| Parameter::parse(index, part)).collect();
    let rebind = parameters.iter().any(|parameter| parameter.kind == Kind::Pattern);

    let (mut declared, mut peek, mut prologue) = (Vec::new(), Vec::new(), Vec::new());
    for parameter in &parameters {
        let keeps_pattern = parameter.kind == Kind::Receiver || (parameter.kind == Kind::Name && !rebind);
        declared.extend(match keeps_pattern {
            true => template("$ $ $,", &[parameter.attributes, &parameter.pattern, parameter.typed]),
            false => template("$ $ $,", &[&parameter.conditions(), parameter.holder(), parameter.typed]),
        });
        let is_recorded = |token: &TokenTree| {
            matches!(token, TokenTree::Ident(_))
                && any_token(recorded, &|word| is_word(word, &token.to_string()))
        };
        if parameter.kind == Kind::Pattern && any_token(&parameter.pattern, &is_recorded) {
            let by_reference = without_binding_modes(&parameter.pattern);
            peek.extend(template(
                "#[allow(unused_variables)] let $ = &$;",
                &[&by_reference, parameter.holder()],
            ));
        }
    }
    if rebind {
        prologue.extend(parameters.iter().flat_map(Parameter::rebinding));
    } else {
        let users = [body, recorded].concat();
        prologue.extend(parameters.iter().rev().flat_map(Parameter::mention));
        prologue.extend(parameters.iter().flat_map(|parameter| parameter.unused_stand_in(&users)));
    }
    // The compiler does not see that the destructor of a captured value may read its fields.
    let misjudged = parameters.iter().any(|parameter| parameter.has_field_assigned(body));
    let attributes = template(if misjudged { "#[allow(unused_assignments)]" } else { "" }, &[]);
    Handover { list: regroup(list, declared), peek, prologue, attributes }
}

/// The pattern without `&`, `ref` and `mut`, so that it matches a reference and moves nothing.
fn without_binding_modes(pattern: &[TokenTree]) -> Vec<TokenTree> {
    let kept = pattern
        .iter()
        .filter(|token| !(is_punct(token, '&') || is_word(token, "ref") || is_word(token, "mut")));
    kept.map(|token| match token {
        TokenTree::Group(group) => regroup(group, without_binding_modes(&contents(group))),
        _ => token.clone(),
    })
    .collect()
}

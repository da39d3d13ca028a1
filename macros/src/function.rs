//! The outline of a function.

use proc_macro::{Delimiter, Group, TokenTree};

use crate::tokens::{contents, find_outside_angles, flatten, group, is_punct, is_word, split_attributes};

pub struct Function {
    /// Everything before the parameters: attributes, qualifiers, name and generics.
    pub head: Vec<TokenTree>,
    pub parameters: Group,
    /// The return type and the `where` clause.
    pub tail: Vec<TokenTree>,
    /// `None` for a declaration.
    pub body: Option<Group>,
    pub name: TokenTree,
    pub const_keyword: Option<TokenTree>,
    pub is_async: bool,
}

impl Function {
    /// `None` if the item is not a function.
    pub fn parse(item: &[TokenTree]) -> Option<Self> {
        let keyword = keyword_index(item).filter(|&index| is_word(&item[index], "fn"))?;
        let is_list = |token: &TokenTree| group(token, Delimiter::Parenthesis).is_some();
        let list = keyword + find_outside_angles(&item[keyword..], is_list)?;
        let (last, tail) = item[list + 1..].split_last()?;
        let qualifiers = flatten(&item[..keyword]);
        Some(Self {
            head: item[..list].to_vec(),
            parameters: group(&item[list], Delimiter::Parenthesis)?.clone(),
            tail: tail.to_vec(),
            body: block(last),
            name: flatten(&item[keyword + 1..list]).first()?.clone(),
            const_keyword: qualifiers.iter().find(|token| is_word(token, "const")).cloned(),
            is_async: qualifiers.iter().any(|token| is_word(token, "async")),
        })
    }

    /// Empty if there is no `->`.
    pub fn return_type(&self) -> &[TokenTree] {
        let end = self.tail.iter().position(|token| is_word(token, "where")).unwrap_or(self.tail.len());
        self.tail[..end].get(2..).unwrap_or_default()
    }
}

/// The group of `{ … }`, also when it came through `macro_rules!` as a `block`.
pub fn block(token: &TokenTree) -> Option<Group> {
    match group(token, Delimiter::None).map(contents).as_deref() {
        Some([only]) => block(only),
        _ => group(token, Delimiter::Brace).cloned(),
    }
}

/// Where the word that says what kind of item this is stands: after attributes, visibility and qualifiers.
pub fn keyword_index(item: &[TokenTree]) -> Option<usize> {
    let start = split_attributes(item).0.len();
    (start..item.len()).find(|&index| !is_qualifier(item, index))
}

fn is_qualifier(item: &[TokenTree], index: usize) -> bool {
    let follows = |word| index > 0 && is_word(&item[index - 1], word);
    let precedes =
        |words: &[&str]| item.get(index + 1).is_some_and(|next| words.iter().any(|w| is_word(next, w)));
    match &item[index] {
        TokenTree::Ident(word) => match word.to_string().as_str() {
            "pub" | "extern" => true,
            "default" | "const" | "async" | "unsafe" | "safe" => {
                precedes(&["fn", "const", "async", "unsafe", "extern", "impl", "trait", "type"])
            }
            _ => false,
        },
        TokenTree::Literal(_) => follows("extern"),
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            // A `vis` or `literal` fragment.
            let inside = flatten(&contents(group));
            follows("extern") || (0..inside.len()).all(|index| is_qualifier(&inside, index))
        }
        TokenTree::Group(group) => group.delimiter() == Delimiter::Parenthesis && follows("pub"),
        TokenTree::Punct(_) => false,
    }
}

/// The number of tokens in the item that `tokens` start with.
pub fn item_length(tokens: &[TokenTree]) -> usize {
    let Some(keyword) = keyword_index(tokens) else { return tokens.len() };
    let rest = &tokens[keyword..];
    let is_semicolon = |token: &TokenTree| is_punct(token, ';');
    let last = if group(&rest[0], Delimiter::None).is_some() && !rest.get(1).is_some_and(|t| is_punct(t, '!'))
    {
        Some(0)
    } else if ["const", "static", "type", "use"].iter().any(|word| is_word(&rest[0], word)) {
        rest.iter().position(is_semicolon)
    } else {
        find_outside_angles(rest, |token| is_semicolon(token) || block(token).is_some())
    };
    last.map_or(tokens.len(), |last| keyword + last + 1)
}

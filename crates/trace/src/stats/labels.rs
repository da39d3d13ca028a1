//! Which names share a row, and what that row is called.
//!
//! A trace has a name for each source, domain, text and site. Names with the same text and domain share a label,
//! unless their sites keep them apart:
//!
//! - Each function has a label of its own.
//! - A name that the programmer chose has one in each module, so that the same `scope!` in two branches adds up.
//! - A name with no site, as `range(&str)` gives, joins its namesakes if those have only one label.
//! - All the names of a domain that match one of the user's globs share a label, whatever their sites.

use std::sync::Arc;

use rangemark_format::filter::glob;

use super::sorting::for_each_equal;
use crate::{Name, NameId, Site, Source};

/// What the rows of one or more names are called.
pub(super) struct RowLabel {
    pub name: Arc<str>,
    pub domain: Arc<str>,
    /// That of its first name.
    pub source: Source,
    /// What the sites of its names have in common.
    pub site: Option<Arc<Site>>,
    /// The lowest id among its names, which decides its order among equals.
    pub first_name: usize,
}

/// The label of each name in a trace.
pub struct RowLabels {
    pub(super) all: Vec<RowLabel>,
    /// By name: an index into `all`.
    of_name: Vec<u32>,
}

impl RowLabels {
    /// The names that match one of `globs` are labelled with the first that they match.
    pub fn new(names: &[Name], globs: &[String]) -> Self {
        let mut texts = Vec::with_capacity(names.len());
        for name in names {
            texts.push(matching_glob(name, globs).unwrap_or(&name.text));
        }
        let compare = |a: usize, b: usize| names[a].domain.cmp(&names[b].domain).then(texts[a].cmp(texts[b]));
        let mut labels = Self { all: Vec::new(), of_name: vec![0; names.len()] };
        for_each_equal(names.len(), &compare, &mut |namesakes| {
            let is_glob = matching_glob(&names[namesakes[0]], globs).is_some();
            let is_one_label = is_glob || have_one_origin(names, namesakes);
            labels.add_namesakes(names, namesakes, texts[namesakes[0]], is_one_label);
        });
        labels
    }

    /// The number of a name's label.
    pub fn of(&self, name: NameId) -> u32 {
        self.of_name[name.0 as usize]
    }

    /// Labels all the names that have one domain and are shown as `text`.
    fn add_namesakes(&mut self, names: &[Name], namesakes: &[usize], text: &str, is_one_label: bool) {
        let first_label = self.all.len();
        for &id in namesakes {
            let name = &names[id];
            let mut index = first_label;
            while !is_one_label
                && index < self.all.len()
                && !is_same_origin(&names[self.all[index].first_name], name)
            {
                index += 1;
            }
            match self.all.get_mut(index) {
                Some(label) => label.site = common_site(label.site.as_deref(), name.site.as_ref()),
                None => self.add_label(id, name, text),
            }
            self.of_name[id] = index as u32;
        }
    }

    fn add_label(&mut self, id: usize, name: &Name, text: &str) {
        // Labels are added domain by domain, so those of one domain share its text.
        let domain = match self.all.last() {
            Some(last) if *last.domain == *name.domain => Arc::clone(&last.domain),
            _ => name.domain.as_str().into(),
        };
        let site = name.site.clone().map(Arc::new);
        self.all.push(RowLabel { name: text.into(), domain, source: name.source, site, first_name: id });
    }
}

fn matching_glob<'a>(name: &Name, globs: &'a [String]) -> Option<&'a str> {
    Some(globs.iter().find(|pattern| glob(pattern.as_bytes(), name.text.as_bytes()))?)
}

/// Whether two namesakes are the same function, were chosen in the same module, or both have no site.
fn is_same_origin(first: &Name, second: &Name) -> bool {
    match (&first.site, &second.site) {
        (Some(first), Some(second)) if first.is_function || second.is_function => first == second,
        (Some(first), Some(second)) => first.module == second.module,
        (first, second) => first.is_none() && second.is_none(),
    }
}

/// Whether all the namesakes that have a site have the same origin.
fn have_one_origin(names: &[Name], namesakes: &[usize]) -> bool {
    let mut first = None;
    for &id in namesakes {
        if names[id].site.is_some() && !is_same_origin(first.get_or_insert(&names[id]), &names[id]) {
            return false;
        }
    }
    true
}

/// The module, file and line, as far as both have the same.
fn common_site(first: Option<&Site>, second: Option<&Site>) -> Option<Arc<Site>> {
    let mut common = first?.clone();
    let second = second?;
    if common.module != second.module {
        return None;
    }
    if common.file != second.file {
        common.file.clear();
    }
    if common.file.is_empty() || common.line != second.line {
        common.line = 0;
    }
    Some(Arc::new(common))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str, site: Option<(&str, u32)>, is_function: bool) -> Name {
        let site =
            site.map(|(module, line)| Site { module: module.into(), file: "a.rs".into(), line, is_function });
        Name { text: text.into(), mangled: None, domain: "app".into(), source: Source::Rust, site }
    }

    /// For each name, the first name that has its label.
    fn first_names(names: &[Name], globs: &[String]) -> Vec<usize> {
        let labels = RowLabels::new(names, globs);
        labels.of_name.iter().map(|&label| labels.all[label as usize].first_name).collect()
    }

    #[test]
    fn functions_stay_apart_and_chosen_names_add_up_in_a_module() {
        let names = [
            name("new", Some(("a", 1)), true),
            name("new", Some(("a", 2)), true),
            name("new", None, false),
            name("read", Some(("a", 3)), false),
            name("read", Some(("a", 4)), false),
            name("read", None, false),
            name("write", Some(("a", 5)), false),
            name("write", Some(("b", 6)), false),
        ];
        assert_eq!(first_names(&names, &[]), [0, 1, 2, 3, 3, 3, 6, 7]);
        assert_eq!(first_names(&names, &["*e*".into()]), [0; 8]);
    }
}

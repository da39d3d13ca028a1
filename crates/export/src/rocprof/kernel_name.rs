//! Short names for kernels, whose full ones run to thousands of characters.

/// The function alone: no return type, scope, template arguments or parameters.
pub fn bare_kernel_name(name: &str) -> &str {
    // The last word that stands outside all brackets.
    let mut bare = name;
    let mut brackets = 0usize;
    let mut angles = 0usize;
    let mut word_start = 0;
    for (at, letter) in name.char_indices().chain([(name.len(), ' ')]) {
        if !"()[]{}<>: *&".contains(letter) {
            continue;
        }
        let word = &name[word_start..at];
        if brackets + angles == 0 && !matches!(word, "" | "const" | "operator") {
            bare = word;
        }
        word_start = at + 1;
        match letter {
            '(' | '[' | '{' => brackets += 1,
            ')' | ']' | '}' => brackets = brackets.saturating_sub(1),
            // Within other brackets, these may be comparisons.
            '<' if brackets == 0 => angles += 1,
            '>' if brackets == 0 => angles = angles.saturating_sub(1),
            _ => {}
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_function_is_left() {
        for (full, bare) in [
            ("fill", "fill"),
            ("scale(float*, int) [clone .kd]", "scale"),
            ("void a::(anonymous namespace)::sum<4, b::Op<float> >(int, b::Op<float>)", "sum"),
            ("std::pair<int, int>* pick<((3)>(2))>(void (*)(int))", "pick"),
            ("solve(queue&)::{lambda(handler&)#1}::operator()(handler&) const::Blur", "Blur"),
            ("main::{lambda(id<1>)#1}", "main"),
            ("(unknown kernel)", "(unknown kernel)"),
        ] {
            assert_eq!(bare_kernel_name(full), bare);
        }
    }
}

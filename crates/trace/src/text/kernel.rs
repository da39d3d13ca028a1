//! Kernels' names, for a table.

/// A longer name is abridged.
const MAX_WHOLE: usize = 100;

/// A long C++ name without its return type, parameters and namespaces. What tells PyTorch's kernels apart is a template
/// argument in the middle of several hundred characters, just where a table would cut.
pub fn brief_kernel_name(name: &str) -> String {
    if name.len() <= MAX_WHOLE {
        return name.into();
    }
    let mut brief = String::new();
    // Where in `brief` the word at hand starts.
    let mut word = 0;
    let mut parentheses = 0_u32;
    let mut characters = name.strip_prefix("void ").unwrap_or(name).chars();
    while let Some(character) = characters.next() {
        match character {
            '(' => parentheses += 1,
            ')' => parentheses = parentheses.saturating_sub(1),
            _ if parentheses > 0 => {}
            // A lambda is known by the function that it stands in.
            ':' if characters.as_str().starts_with(":{lambda") => {
                while !matches!(characters.next(), None | Some('}')) {}
                if let Some(rest) = characters.as_str().strip_prefix("::operator()() const") {
                    characters = rest.chars();
                }
            }
            ':' if !brief.ends_with(['>', ':']) => brief.truncate(word),
            _ => {
                brief.push(character);
                if !(character.is_alphanumeric() || character == '_') {
                    word = brief.len();
                }
            }
        }
    }
    brief
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_tells_kernels_apart_is_kept() {
        let clamp = "at::native::(anonymous namespace)::launch_clamp(at::TensorIteratorBase&, c10::Scalar)::\
                     {lambda()#1}::operator()() const::{lambda(float)#1}";
        let name =
            format!("void at::native::vectorized<4, {clamp}, std::array<char*, 2ul>::type>(int, {clamp})");
        assert_eq!(brief_kernel_name(&name), "vectorized<4, launch_clamp, array<char*, 2ul>::type>");
        for whole in ["void a::scale<4>(float*)".into(), "é_".repeat(60)] {
            assert_eq!(brief_kernel_name(&whole), whole);
        }
    }
}

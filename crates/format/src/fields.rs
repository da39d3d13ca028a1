//! Fields that frameworks write into a name, since NVTX and roctx have no other place for them.
//!
//! Left there, an id would make every call a name of its own. Two conventions are taken apart:
//!
//! | writer | text | name |
//! | --- | --- | --- |
//! | PyTorch | `aten::mm, seq = 1, op_id = 5, sizes = [[4, 8], [8, 8]]` | `aten::mm` |
//! | XLA | `Thunk:#name=jit(f)/dot,hlo_op=gemm.1,unique_hlo_op_id=7#` | `Thunk:gemm.1` |
//!
//! PyTorch's form is known by its four keys, so that a program's own `layer, n = 3` stays whole.

/// PyTorch's keys, in the order in which it writes them.
pub const PYTORCH_KEYS: [&str; 4] = ["seq", "op_id", "sizes", "input_op_ids"];
/// After a colon, XLA leaves it to a field to say what runs. The first of these that is there joins the name.
pub const XLA_SUBJECTS: [&str; 4] = ["hlo_op", "name", "hlo_module", "module"];

/// A text that has fields.
#[derive(Clone, Copy, Debug)]
pub struct Split<'a> {
    /// The name is these two parts joined. The second is often empty.
    pub name: [&'a [u8]; 2],
    /// The fields.
    pub fields: Fields<'a>,
}

/// The keys and values of a [`Split`], in the order of the text.
#[derive(Clone, Copy, Debug)]
pub enum Fields<'a> {
    /// A value for each of [`PYTORCH_KEYS`] that is there.
    PyTorch([Option<FieldValue<'a>>; PYTORCH_KEYS.len()]),
    /// `key=value,key=value`.
    Xla(&'a [u8]),
}

/// The value of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValue<'a> {
    /// Digits that read back as they were written.
    Number(u64),
    /// Anything else.
    Text(&'a [u8]),
}

/// A test of the last byte, which most names without fields fail.
#[inline(always)]
pub fn may_have_fields(text: &[u8]) -> bool {
    matches!(text.last(), Some(b'0'..=b'9' | b']' | b'#'))
}

/// `None` if the text is a plain name.
#[inline]
pub fn split(text: &[u8]) -> Option<Split<'_>> {
    match text.strip_suffix(b"#") {
        Some(open_ended) => split_xla(open_ended),
        None => split_pytorch(text),
    }
}

/// Takes fields off the end. This runs for every operator, so it is straight-line code.
#[inline]
fn split_pytorch(text: &[u8]) -> Option<Split<'_>> {
    let mut name = text;
    let input_op_ids = take_list(&mut name, b", input_op_ids = ");
    let sizes = take_list(&mut name, b", sizes = ");
    let op_id = take_number(&mut name, b", op_id = ");
    let seq = take_number(&mut name, b", seq = ");
    if name.len() == text.len() {
        return None;
    }
    Some(Split { name: [name, b""], fields: Fields::PyTorch([seq, op_id, sizes, input_op_ids]) })
}

/// No list holds a `=`, so the last one in the text is that of the last field.
#[inline(always)]
fn take_list<'a>(text: &mut &'a [u8], key: &[u8]) -> Option<FieldValue<'a>> {
    if !text.ends_with(b"]") {
        return None;
    }
    let (before, list) = text.split_at_checked(last_equals(text)? + "= ".len())?;
    if !list.starts_with(b"[") {
        return None;
    }
    *text = before.strip_suffix(key)?;
    Some(FieldValue::Text(list))
}

#[inline(always)]
fn take_number<'a>(text: &mut &'a [u8], key: &[u8]) -> Option<FieldValue<'a>> {
    let (before, digits) = text.split_at(text.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
    let rest = before.strip_suffix(key)?;
    let number = decimal(digits)?;
    *text = rest;
    Some(FieldValue::Number(number))
}

/// It tests eight bytes at a time.
#[inline]
fn last_equals(mut text: &[u8]) -> Option<usize> {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7F; 8]);
    while let Some((before, last)) = text.split_last_chunk() {
        let differences = u64::from_le_bytes(*last) ^ u64::from_le_bytes([b'='; 8]);
        // The top bit of each byte that is zero.
        let matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        if matches != 0 {
            return Some(before.len() + matches.ilog2() as usize / 8);
        }
        text = before;
    }
    text.iter().rposition(|&byte| byte == b'=')
}

/// The number, if it would be printed as these very digits.
#[inline]
fn decimal(digits: &[u8]) -> Option<u64> {
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) {
        return None;
    }
    let mut number = 0_u64;
    for digit in digits {
        number = number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())?;
    }
    Some(number)
}

/// `text` lacks its closing `#`.
fn split_xla(text: &[u8]) -> Option<Split<'_>> {
    let opening = (1..text.len()).find(|&at| text[at] == b'#' && key_length(&text[at + 1..]).is_some())?;
    let (head, list) = (&text[..opening], &text[opening + 1..]);
    let fields = Fields::Xla(list);
    let Some(without_colon) = head.strip_suffix(b":") else {
        return Some(Split { name: [head, b""], fields });
    };
    for subject in XLA_SUBJECTS {
        let mut rest = list;
        while let Some((key, value)) = take_xla_field(&mut rest) {
            if key == subject.as_bytes() {
                return Some(Split { name: [head, value], fields });
            }
        }
    }
    Some(Split { name: [without_colon, b""], fields })
}

/// The length of the key, if `text` starts with `key=`.
fn key_length(text: &[u8]) -> Option<usize> {
    let length = text.iter().position(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')?;
    if length > 0 && text[length] == b'=' { Some(length) } else { None }
}

/// The length of an XLA value. It may hold commas, as in `transpose[axes=(1,0),order=C]`.
fn value_length(text: &[u8]) -> usize {
    let mut depth = 0_usize;
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b',' if depth == 0 && key_length(&text[at + 1..]).is_some() => return at,
            _ => {}
        }
    }
    text.len()
}

fn take_xla_field<'a>(list: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (key, rest) = list.split_at(key_length(list)?);
    let (value, rest) = rest[1..].split_at(value_length(&rest[1..]));
    *list = rest.strip_prefix(b",").unwrap_or(rest);
    Some((key, value))
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], FieldValue<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::PyTorch(values) => {
                let index = values.iter().position(Option::is_some)?;
                Some((PYTORCH_KEYS[index].as_bytes(), values[index].take()?))
            }
            Self::Xla(list) => {
                let (key, value) = take_xla_field(list)?;
                Some((key, decimal(value).map_or(FieldValue::Text(value), FieldValue::Number)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Lossy;

    fn shown(text: &str) -> String {
        let Some(Split { name, fields }) = split(text.as_bytes()) else { return "whole".into() };
        assert!(may_have_fields(text.as_bytes()));
        let mut shown = Lossy(&name.concat()).to_string();
        for (key, value) in fields {
            shown += &match value {
                FieldValue::Number(number) => format!(" | {} {number}", Lossy(key)),
                FieldValue::Text(text) => format!(" | {} '{}'", Lossy(key), Lossy(text)),
            };
        }
        shown
    }

    #[test]
    fn pytorch() {
        for (text, expected) in [
            (
                "aten::addmm, seq = 1, op_id = 5, sizes = [[8], [4, 8], []], input_op_ids = [(0,-1), (2,0)]",
                "aten::addmm | seq 1 | op_id 5 | sizes '[[8], [4, 8], []]' | input_op_ids '[(0,-1), (2,0)]'",
            ),
            ("autograd::engine: ReluBackward0, op_id = 19", "autograd::engine: ReluBackward0 | op_id 19"),
            ("Optimizer.step#AdamW.step, op_id = 250623", "Optimizer.step#AdamW.step | op_id 250623"),
            ("aten::mm, seq = 0", "aten::mm | seq 0"),
            ("mine, n = 3, seq = 1, op_id = 2", "mine, n = 3 | seq 1 | op_id 2"),
            ("mine, op_id = 1, op_id = 2", "mine, op_id = 1 | op_id 2"),
        ] {
            assert_eq!(shown(text), expected);
        }
    }

    #[test]
    fn xla() {
        for (text, expected) in [
            ("Thunk:#hlo_op=gemm_fusion_dot#", "Thunk:gemm_fusion_dot | hlo_op 'gemm_fusion_dot'"),
            (
                "XlaPass:#name=dce,module=jit_f,program_id=1325#",
                "XlaPass:dce | name 'dce' | module 'jit_f' | program_id 1325",
            ),
            (
                "Thunk:#name=f/t[axes=(1,0),order=C], too,hlo_op=copy.2,id=007#",
                "Thunk:copy.2 | name 'f/t[axes=(1,0),order=C], too' | hlo_op 'copy.2' | id '007'",
            ),
            ("XlaModule:#prefix=,hlo_module=m#", "XlaModule:m | prefix '' | hlo_module 'm'"),
            ("Wait:#id=4#", "Wait | id 4"),
            ("C# step#name=x#", "C# step | name 'x'"),
        ] {
            assert_eq!(shown(text), expected);
        }
    }

    #[test]
    fn the_last_equals_sign_is_found_at_any_place_among_any_bytes() {
        for other in (0..=u8::MAX).filter(|&byte| byte != b'=') {
            let mut text = [other; 20];
            assert_eq!(last_equals(&text), None);
            for at in 0..text.len() {
                text[at] = b'=';
                assert_eq!(last_equals(&text), Some(at));
            }
        }
    }

    #[test]
    fn other_names_stay_whole() {
        for text in
            ["", "#", "##", "#a=1#", "C#", "a#b#", "=", "layer, n = 3", "a, seq = ", "a, seq = x1", "x[3]"]
        {
            assert_eq!(shown(text), "whole", "{text}");
        }
    }
}

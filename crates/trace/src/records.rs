//! Decoding the records of a block.

use rangemark_format::record::{self, value};
use rangemark_format::{u32_at, u64_at};

/// A record. Payloads are not checked yet.
#[derive(Clone, Copy)]
pub(crate) enum Record<'a> {
    Begin { name: u32 },
    End,
    Other { kind: u32, timed: bool, payload: &'a [u8] },
}

/// Decodes the record at `at`, whose predecessor was at `tick`. Gives its time and where the next starts,
/// or `None` at the end of `body` and at anything malformed.
#[inline(always)]
pub(crate) fn decode(body: &[u8], at: usize, tick: u64) -> Option<(Record<'_>, u64, usize)> {
    let word = u32_at(body, at)?;
    let after = |delta: u32| tick.wrapping_add(delta.into());
    match word & 3 {
        record::END => Some((Record::End, after(word >> 2), at + 4)),
        record::OTHER => {
            let ((kind, words), timed) = (record::split_first_word(word), word & record::TIMED != 0);
            let next = at + 4 + 4 * words;
            let payload = body.get(at + 4..next)?;
            let (tick, payload) = match kind {
                _ if timed => (after(u32_at(payload, 0)?), &payload[4..]),
                record::TIME => (u64_at(payload, 0)?, payload),
                _ => (tick, payload),
            };
            Some((Record::Other { kind, timed, payload }, tick, next))
        }
        _ => record::read_begin(body, at)
            .map(|(ticks, name, size)| (Record::Begin { name }, after(ticks), at + size)),
    }
}

/// Splits off a word with a length and that many bytes, with their padding.
pub(crate) fn split_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32_at(bytes, 0)? as usize;
    let (padded, rest) = bytes[4..].split_at_checked(length.checked_next_multiple_of(4)?)?;
    Some((&padded[..length], rest))
}

/// The id of the scope, and the text, in the payload of an inline name.
pub(crate) fn name_text(payload: &[u8]) -> Option<(u32, &[u8])> {
    Some((u32_at(payload, 0)?, split_text(&payload[4..])?.0))
}

/// The key, type and bytes of each argument, up to the first of a type that this release does not know.
pub(crate) fn arguments(mut payload: &[u8]) -> impl Iterator<Item = (u32, u32, &[u8])> {
    std::iter::from_fn(move || {
        let word = u32_at(payload, 0)?;
        let (kind, rest) = (word & 15, &payload[4..]);
        let bytes;
        (bytes, payload) = match kind {
            value::I32 | value::BOOL | value::NAME => rest.split_at_checked(4)?,
            value::I64 | value::U64 | value::F64 | value::TICKS | value::BOOT_NS | value::RAW_NS => {
                rest.split_at_checked(8)?
            }
            value::TEXT => split_text(rest)?,
            _ => return None,
        };
        Some((word >> 4, kind, bytes))
    })
}

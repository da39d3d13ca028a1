//! Just enough of protobuf's wire format, and the field numbers of Perfetto's messages.

pub mod packet {
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const COMPRESSED_PACKETS: u32 = 50;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    /// The value of `SEQUENCE_FLAGS` that lets a sequence intern.
    pub const STATE_CLEARED: u64 = 1;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT: u32 = 5;
    pub const COUNTER: u32 = 8;
    /// In the process and thread descriptors.
    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
}

pub mod event {
    pub const CATEGORY: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const LEGACY: u32 = 6;
    pub const TYPE: u32 = 9;
    pub const NAME: u32 = 10;
    pub const TRACK: u32 = 11;
    pub const INT_VALUE: u32 = 30;
    pub const SOURCE_LOCATION: u32 = 34;
    pub const FLOAT_VALUE: u32 = 44;
    pub const FLOW: u32 = 47;
    pub const FLOW_END: u32 = 48;
    /// Values of `TYPE`.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

/// An event of Chrome's kind, which alone can start an arrow in the middle of a slice.
pub mod legacy {
    pub const PHASE: u32 = 2;
    pub const ID: u32 = 6;
    pub const BINDS_TO_ENCLOSING: u32 = 12;
}

pub mod interned {
    pub const CATEGORY: u32 = 1;
    pub const NAME: u32 = 2;
    pub const SOURCE_LOCATION: u32 = 4;
    /// In each entry. A location's text is its file.
    pub const ID: u32 = 1;
    pub const TEXT: u32 = 2;
    pub const FUNCTION: u32 = 3;
    pub const LINE: u32 = 4;
}

pub mod annotation {
    pub const BOOL: u32 = 2;
    pub const INT: u32 = 4;
    pub const FLOAT: u32 = 5;
    pub const TEXT: u32 = 6;
    pub const NAME: u32 = 10;
}

pub mod clock {
    pub const ENTRY: u32 = 1;
    pub const ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;
    /// Values of `ID`.
    pub const REALTIME: u64 = 1;
    pub const BOOTTIME: u64 = 6;
}

/// Appending fields to a message.
pub trait Message {
    fn varint(&mut self, number: u64);
    fn uint(&mut self, field: u32, number: u64);
    fn fixed(&mut self, field: u32, bits: u64);
    fn bytes(&mut self, field: u32, bytes: &[u8]);
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self));

    fn text(&mut self, field: u32, text: &str) {
        self.bytes(field, text.as_bytes());
    }

    /// A trace is nothing but a row of these.
    #[inline(always)]
    fn packet(&mut self, fill: impl FnOnce(&mut Self)) {
        self.message(1, fill);
    }
}

impl Message for Vec<u8> {
    #[inline]
    fn varint(&mut self, number: u64) {
        if number < 0x80 { self.push(number as u8) } else { push_long_varint(self, number) }
    }

    #[inline]
    fn uint(&mut self, field: u32, number: u64) {
        self.varint(u64::from(field) << 3);
        self.varint(number);
    }

    fn fixed(&mut self, field: u32, bits: u64) {
        self.varint(u64::from(field) << 3 | 1);
        self.extend_from_slice(&bits.to_le_bytes());
    }

    fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.varint(u64::from(field) << 3 | 2);
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        self.varint(u64::from(field) << 3 | 2);
        // Most messages are short enough for one byte of length.
        let length_at = self.len();
        self.push(0);
        fill(self);
        set_length(self, length_at);
    }
}

fn push_long_varint(bytes: &mut Vec<u8>, mut number: u64) {
    if number < 1 << 56 {
        // Times take seven or eight bytes: spread their bits with no loop.
        let length = (64 - number.leading_zeros() as usize).div_ceil(7);
        number = number & 0x0FFF_FFFF | (number & 0x00FF_FFFF_F000_0000) << 4;
        number = number & 0x0000_3FFF_0000_3FFF | (number & 0x0FFF_C000_0FFF_C000) << 2;
        number = number & 0x007F_007F_007F_007F | (number & 0x3F80_3F80_3F80_3F80) << 1;
        let end = bytes.len() + length;
        bytes.extend_from_slice(&(number | 0x0080_8080_8080_8080 >> (64 - 8 * length)).to_le_bytes());
        return bytes.truncate(end);
    }
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// Puts the length of all that follows `at` in place of the byte there.
#[inline]
fn set_length(bytes: &mut Vec<u8>, at: usize) {
    #[cold]
    fn widen(bytes: &mut Vec<u8>, at: usize) {
        let message = bytes.split_off(at + 1);
        bytes.truncate(at);
        bytes.varint(message.len() as u64);
        bytes.extend_from_slice(&message);
    }
    match bytes.len() - at - 1 {
        short @ ..0x80 => bytes[at] = short as u8,
        _ => widen(bytes, at),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_decode_at_every_width() {
        for number in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 0xA5C3_96F0_1E78_D24B >> bit]) {
            let mut bytes = Vec::new();
            bytes.varint(number);
            let decoded = bytes.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7F));
            let (last, rest) = bytes.split_last().unwrap();
            assert_eq!(decoded, number);
            assert!(*last < 0x80 && rest.iter().all(|byte| *byte >= 0x80), "{bytes:?}");
        }
    }

    #[test]
    fn a_long_message_gets_a_long_length() {
        let mut bytes = Vec::new();
        bytes.packet(|packet| packet.extend([7; 300]));
        assert_eq!((&bytes[..4], bytes.len()), (&[0x0A, 0xAC, 0x02, 7][..], 303));
    }
}

//! The checksum of blocks and headers.

use crate::decode::u64_at;

const LANES: usize = 8;
const ROW: usize = LANES * 8;

/// Fletcher's two running sums over eight lanes of `u64`, mixed down to 32 bits.
///
/// The loop becomes vector additions. A CRC, even in hardware, would cost a traced thread more
/// than a nanosecond per range.
pub fn checksum(bytes: &[u8]) -> u32 {
    let (mut sums, mut weighted) = ([0u64; LANES], [0u64; LANES]);
    let mut add = |row: &[u8]| {
        for (lane, word) in row.chunks_exact(8).enumerate().take(LANES) {
            sums[lane] = sums[lane].wrapping_add(u64_at(word, 0).unwrap_or(0));
            weighted[lane] = weighted[lane].wrapping_add(sums[lane]);
        }
    };
    let rows = bytes.chunks_exact(ROW);
    let mut last = [0; ROW];
    last[..rows.remainder().len()].copy_from_slice(rows.remainder());
    rows.for_each(&mut add);
    add(&last);
    let mut mixed = bytes.len() as u64 + 1;
    for word in [sums, weighted].as_flattened() {
        let product = (mixed ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        mixed = product ^ (product >> 32);
    }
    mixed as u32
}

#[cfg(test)]
mod tests {
    use super::checksum;

    #[test]
    fn sees_any_changed_bit_a_zeroed_tail_and_swapped_rows() {
        let good: Vec<u8> = (0..300u32).map(|n| (n * 7 + 1) as u8 | 1).collect();
        let differs = |change: &dyn Fn(&mut [u8])| {
            let mut bad = good.clone();
            change(&mut bad);
            checksum(&bad) != checksum(&good)
        };
        for at in 0..good.len() {
            assert!((0..8).all(|bit| differs(&|bad| bad[at] ^= 1 << bit)), "bit of byte {at}");
            assert!(differs(&|bad| bad[at..].fill(0)), "tail from {at}");
        }
        assert!(differs(&|bad| bad[..128].rotate_left(64)));
        assert_ne!(checksum(&[0; 60]), 0);
    }
}

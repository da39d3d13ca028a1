//! A set of numbers that tells each member's rank, at little more than a bit for each possible number.

use std::sync::atomic::{AtomicU64, Ordering};

/// A running count is kept for each block of this many words.
const BLOCK_WORDS: usize = 8;

/// Several threads can fill it at once.
pub struct RankSetBuilder {
    words: Vec<AtomicU64>,
}

impl RankSetBuilder {
    pub fn new(max_member: u64) -> Self {
        Self { words: (0..=max_member / 64).map(|_| AtomicU64::new(0)).collect() }
    }

    pub fn insert(&self, number: u64) {
        if let Some(word) = self.words.get(number as usize / 64) {
            // The bits are read only by `finish`, whose ownership shows that the other threads are done.
            word.fetch_or(1 << (number % 64), Ordering::Relaxed);
        }
    }

    pub fn finish(self) -> RankSet {
        let words: Vec<_> = self.words.into_iter().map(AtomicU64::into_inner).collect();
        let mut members_before_block = Vec::with_capacity(words.len().div_ceil(BLOCK_WORDS));
        let mut members = 0;
        for block in words.chunks(BLOCK_WORDS) {
            members_before_block.push(members);
            members += count_ones(block);
        }
        RankSet { words, members_before_block }
    }
}

pub struct RankSet {
    words: Vec<u64>,
    members_before_block: Vec<u64>,
}

impl RankSet {
    /// From 1, or 0 for what is no member.
    pub fn rank(&self, number: u64) -> u64 {
        let index = number as usize / 64;
        let Some(word) = self.words.get(index) else { return 0 };
        // The number's own bit comes to the top, and those of larger numbers drop out.
        let up_to_number = word << (63 - number % 64);
        if up_to_number >> 63 == 0 {
            return 0;
        }
        let block = index / BLOCK_WORDS;
        let earlier_words = &self.words[block * BLOCK_WORDS..index];
        self.members_before_block[block] + count_ones(earlier_words) + u64::from(up_to_number.count_ones())
    }
}

fn count_ones(words: &[u64]) -> u64 {
    words.iter().map(|word| u64::from(word.count_ones())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_count_the_members() {
        let mut random = fastrand::Rng::with_seed(3);
        let builder = RankSetBuilder::new(3199);
        let mut expected = vec![0; 3300];
        let mut count = 0;
        for (number, rank) in expected[..3200].iter_mut().enumerate() {
            if random.u8(..4) == 0 {
                builder.insert(number as u64);
                count += 1;
                *rank = count;
            }
        }
        let set = builder.finish();
        assert_eq!((0..3300).map(|number| set.rank(number)).collect::<Vec<_>>(), expected);
    }
}

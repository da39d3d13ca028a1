//! Nested parallelism, in which a thread that waits inside one range steals the work of another.

use rangemark::traced;
use rayon::prelude::*;

#[traced(args(depth))]
fn split(depth: u32) -> u64 {
    if depth == 0 {
        return (0..8_u64).into_par_iter().map(leaf).sum();
    }
    let (left, right) = rayon::join(|| split(depth - 1), || split(depth - 1));
    left + right
}

#[traced]
fn leaf(n: u64) -> u64 {
    std::thread::yield_now();
    n
}

fn main() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    assert_eq!(pool.install(|| split(8)), 256 * 28);
}

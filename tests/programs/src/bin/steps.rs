//! Ten steps of unequal length, to be compared with itself. The argument is the work of one of them, in percent.

use std::hint::black_box;

fn main() {
    let percent: u64 = std::env::args().nth(1).expect("a percentage").parse().unwrap();
    let mut table = vec![1_u64; 1 << 13];
    for _round in 0..20 {
        for step in 1..=10 {
            rangemark::scope!(&format!("step {step}"));
            let mut state = step;
            for _ in 0..step * 100 * if step == 7 { percent } else { 100 } {
                state = state.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(23)
                    ^ table[state as usize % (1 << 13)];
                table[state as usize % (1 << 13)] += 1;
            }
            black_box(state);
        }
    }
}

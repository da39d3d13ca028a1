//! The Rust part: it repeats a step until the plate has settled.

use rangemark::{mark, traced};

/// Gives the number of steps that it took. `step` returns how much the plate changed.
#[traced(args(tolerance))]
#[unsafe(no_mangle)]
pub extern "C" fn converge(step: extern "C" fn(i32) -> f64, tolerance: f64, max_steps: i32) -> i32 {
    for index in 0..max_steps {
        if step(index) < tolerance {
            mark!("settled", steps = index + 1);
            return index + 1;
        }
    }
    max_steps
}

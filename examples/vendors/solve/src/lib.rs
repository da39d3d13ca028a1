//! The second library. It shares no state with the first.

use rangemark::{mark, traced};

#[traced]
#[unsafe(no_mangle)]
pub extern "C" fn solve(kernel: extern "C" fn(extern "C" fn())) {
    kernel(check);
}

#[traced]
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    mark("checked");
}

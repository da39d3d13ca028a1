//! The first library: it reads two chunks through C, and has the second library check them.

use rangemark::{range, traced};

#[traced]
#[unsafe(no_mangle)]
pub extern "C" fn decode(read: extern "C" fn(), check: extern "C" fn()) {
    for index in 0..2 {
        let _chunk = range!("chunk", index = index);
        read();
    }
    check();
}

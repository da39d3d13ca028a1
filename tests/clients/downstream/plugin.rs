//! A user's cdylib.

#[unsafe(no_mangle)]
pub extern "C" fn plugin_entry(n: u64) -> u64 {
    library::triangle(n)
}

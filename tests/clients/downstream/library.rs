//! A published library: it asks for `macros` alone.

#[rangemark::traced(args(n))]
pub fn triangle(n: u64) -> u64 {
    rangemark::scope!("sum");
    (0..=n).sum()
}

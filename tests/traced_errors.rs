//! Each misuse gives one error, on the guilty token; and the attribute hides no warning.
//! `TRYBUILD=overwrite` renews the snapshots, which follow the stable compiler.

#![cfg(feature = "macros")]

#[test]
fn messages() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

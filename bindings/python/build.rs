//! Tells the command's build script where this crate's source is, so that it can carry the library.

fn main() {
    let source = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=source={source}");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        // The interpreter's functions are found when it loads the module, which Apple's linker must be told.
        println!("cargo::rustc-link-arg=-Wl,-undefined,dynamic_lookup");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

//! Builds the shared libraries that the command carries, since `cargo install` installs only executables.
//!
//! Each module uses only those before it: `process`, `sys`, `nested`.

mod nested;
mod process;
mod sys;

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use process::{succeeds, variable};
use sys::System;

fn main() {
    println!("cargo::rerun-if-changed=build");
    let out = PathBuf::from(variable("OUT_DIR"));
    let system = System::of_target();
    let mut packages = system.libraries().to_vec();
    if cfg!(feature = "python") {
        packages.push("rangemark-python");
    }
    let mut files = nested::build(&packages, &out.join("libraries"));
    if cfg!(feature = "python") {
        // The command does not carry the Python module: maturin takes it from here into the wheel.
        let module = files.pop().expect("it was built last");
        fs::copy(module, out.join(system.python_module())).expect("OUT_DIR is writable");
    }
    if system == System::Linux {
        files.push(link_roctx_stand_in(&files[0], &out));
    }
    if variable("CARGO_CFG_TARGET_ENV") == "msvc" {
        // As much stack as the main thread has on Linux.
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
    println!("cargo::rustc-env=C_BINDING={}", nested::source_folder("rangemark-c").display());
    println!("cargo::rustc-env=COLLECTOR_FILE={}", system.library_file("rangemark-collector"));

    // The hash names the folder that this build unpacks its libraries into. Only this build ever looks for that
    // folder, so `DefaultHasher` may give another value in another release of Rust.
    let mut hasher = DefaultHasher::new();
    let mut table = String::new();
    for file in &files {
        hasher.write(&fs::read(file).expect("the library was just built"));
        table += &format!("({:?}, include_bytes!({file:?})),", file.file_name().unwrap_or_default());
    }
    fs::write(out.join("libraries.rs"), format!("&[{table}]")).expect("OUT_DIR is writable");
    println!("cargo::rustc-env=LIBRARIES_HASH={:016x}", hasher.finish());
}

/// Links the file that stands in for libroctx: no code, a dependency on the collector, and the symbol
/// version that clients of the legacy library ask for. The collector cannot define that version itself,
/// because GNU ld refuses to add one to the version script that rustc writes.
fn link_roctx_stand_in(collector: &Path, out: &Path) -> PathBuf {
    let stand_in = out.join("librangemark_roctx.so");
    fs::write(out.join("roctx.map"), "ROCTX_4.1 { };\n").expect("OUT_DIR is writable");
    let mut link = Command::new(env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into()));
    link.current_dir(out).args(["-shared", "-nostdlib", "-Wl,-z,noexecstack", "-Wl,-rpath,$ORIGIN"]);
    link.args(["-Wl,--version-script=roctx.map", "-Wl,--no-as-needed"])
        .arg(collector)
        .arg("-o")
        .arg(&stand_in);
    assert!(succeeds(&mut link), "{link:?} failed");
    stand_in
}

//! Runs cargo on a workspace of one-line `cdylib` crates, each of which re-exports one library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{succeeds, variable};
use crate::sys::System;

const PROFILES: &str = r#"
[profile.dev]
debug = false
strip = true

[profile.release]
lto = true
codegen-units = 1
strip = "debuginfo"
"#;

/// Builds the packages in the folder `root`, and returns their shared libraries in the same order.
pub fn build(packages: &[&str], root: &Path) -> Vec<PathBuf> {
    if packages.is_empty() {
        return Vec::new();
    }
    let sources: Vec<PathBuf> = packages.iter().map(|package| source_folder(package)).collect();
    for (package, source) in packages.iter().zip(&sources) {
        write_wrapper(package, source, &root.join(package));
        println!("cargo::rerun-if-changed={}", source.join("Cargo.toml").display());
    }
    let patches = patches(&sources[0]);
    let workspace = format!("[workspace]\nresolver = \"3\"\nmembers = {packages:?}\n{PROFILES}\n{patches}");
    write_if_changed(&root.join("Cargo.toml"), &workspace);
    resolve(root);

    let release = variable("PROFILE") == "release";
    let mut build = cargo(root, "build");
    build.args(["--offline", "--target-dir", "target"]);
    if release {
        build.arg("--release");
    }
    build.env("CARGO_PROFILE_DEV_OPT_LEVEL", variable("OPT_LEVEL"));
    // The Python module is for the stable ABI, whichever interpreter is installed.
    build.env("PYO3_NO_PYTHON", "1");
    assert!(succeeds(&mut build), "cannot build {packages:?}");

    let built = root.join("target").join(variable("TARGET")).join(if release { "release" } else { "debug" });
    let mut libraries = Vec::new();
    for package in packages {
        let carried = built.join(System::of_target().library_file(&format!("{package}-carried")));
        watch_sources(&carried.with_extension("d"), root);
        let library = root.join(System::of_target().library_file(package));
        fs::copy(carried, &library).expect("cargo built the library");
        libraries.push(library);
    }
    libraries
}

/// Cargo passes a dependency's metadata `source` in a variable that is named after its `links` key.
pub fn source_folder(package: &str) -> PathBuf {
    let prefix = format!("DEP_{}_", package.to_uppercase().replace('-', "_"));
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with(&prefix) && name.ends_with("_SOURCE") {
            return value.into();
        }
    }
    panic!("{package} did not say where its source is");
}

fn write_wrapper(package: &str, source: &Path, folder: &Path) {
    let name = package.replace('-', "_");
    let rust = variable("CARGO_PKG_RUST_VERSION");
    let manifest = format!(
        "[package]\nname = \"{package}-carried\"\nedition = \"2024\"\nrust-version = \"{rust}\"\n\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\n\
         [dependencies]\n{package} = {{ path = {source:?} }}\n"
    );
    write_if_changed(&folder.join("Cargo.toml"), &manifest);
    if let Some(argument) = System::of_target().link_argument(package) {
        let script = format!("fn main() {{ println!(\"cargo::rustc-link-arg={argument}\"); }}\n");
        write_if_changed(&folder.join("build.rs"), &script);
    }
    write_if_changed(&folder.join("lib.rs"), &format!("extern crate {name};\n"));
}

/// A `[patch]` table for those of our packages that lie beside `source`.
///
/// In a checkout the library names its siblings by path. Packaged, it names them by version, and they may
/// be in no registry yet; cargo has then unpacked or vendored them beside it.
fn patches(source: &Path) -> String {
    let mut suffix = format!("-{}", variable("CARGO_PKG_VERSION"));
    // `cargo vendor` leaves the version out of a folder's name.
    if !source.to_string_lossy().ends_with(&suffix) {
        suffix.clear();
    }
    let mut table = String::from("[patch.crates-io]\n");
    let Ok(siblings) = fs::read_dir(source.join("..")) else { return table };
    for sibling in siblings.flatten() {
        let folder = sibling.file_name().to_string_lossy().into_owned();
        let Some(package) = folder.strip_suffix(&suffix) else { continue };
        let path = source.with_file_name(&folder);
        if is_ours(package) && path.join("Cargo.toml").exists() {
            table += &format!("{package} = {{ path = {path:?} }}\n");
        }
    }
    table
}

/// A name with a dot is that of a folder which holds another version.
fn is_ours(package: &str) -> bool {
    let has_our_name =
        package.starts_with("rangemark-") || matches!(package, "rangemark" | "level-zero-sys" | "roctx-sys");
    has_our_name && !package.contains('.')
}

/// Settles the dependencies' versions with as little as will do: our own lock file, which `cargo install`
/// may have ignored; then whatever has been downloaded; then the registry.
fn resolve(root: &Path) {
    let lock = root.join("Cargo.lock");
    let fetch = |flags: &[&str]| succeeds(cargo(root, "fetch").args(flags));
    if let Some(ours) = our_lock_file() {
        fs::write(&lock, ours).expect("OUT_DIR is writable");
        if fetch(&["--offline"]) {
            return;
        }
    }
    let _ = fs::remove_file(&lock);
    assert!(fetch(&["--offline"]) || fetch(&[]), "cannot fetch the libraries' dependencies");
}

/// It lies in the package's folder, or two folders up in a checkout.
fn our_lock_file() -> Option<Vec<u8>> {
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    package.ancestors().take(3).find_map(|folder| fs::read(folder.join("Cargo.lock")).ok())
}

fn cargo(root: &Path, verb: &str) -> Command {
    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(root).args([verb, "--target", &variable("TARGET")]);
    // The outer cargo holds the lock on its own folders, and under clippy its wrapper is a linter.
    cargo.env("CARGO_BUILD_BUILD_DIR", root.join("target")).env_remove("RUSTC_WORKSPACE_WRAPPER");
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        let target = variable("TARGET").to_uppercase().replace(['-', '.'], "_");
        cargo.env(format!("CARGO_TARGET_{target}_LINKER"), linker);
    }
    cargo
}

/// Has this script run again when a file that went into a library changes.
fn watch_sources(dep_info: &Path, generated: &Path) {
    // The file is a rule for make, in which a backslash protects a space.
    let rule = fs::read_to_string(dep_info).expect("cargo lists the sources").replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1).map(|word| word.replace('\0', " ")) {
        if !Path::new(&source).starts_with(generated) {
            println!("cargo::rerun-if-changed={source}");
        }
    }
}

fn write_if_changed(path: &Path, text: &str) {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        let folder = path.parent().expect("a file has a folder");
        fs::create_dir_all(folder).expect("OUT_DIR is writable");
        fs::write(path, text).expect("OUT_DIR is writable");
    }
}

//! `rangemark sdk`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::launch::libraries::{self, C_LIBRARY};
use crate::messages::say;
use crate::output::{self, Existing};
use crate::system::only_on_linux;

/// Write what C, C++ and Fortran programs need to annotate: a header, a module, a library, CMake and pkg-config files
#[derive(clap::Args)]
pub struct Args {
    /// Gets include/ and lib/. Files of an earlier `rangemark sdk` are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!(env!("C_BINDING"), "/sdk/", $name))
    };
}

pub fn run(args: Args) -> Result<ExitCode> {
    only_on_linux("the SDK for C, C++ and Fortran")?;
    let context = || format!("cannot write {}", args.folder.display());
    fs::create_dir_all(&args.folder).with_context(context)?;
    let folder = args.folder.canonicalize().with_context(context)?;
    let library = folder.join("lib").join(C_LIBRARY);
    let path = library.as_os_str().as_encoded_bytes();

    let header = template!("rangemark.h").replace("\"@LIBRARY@\"", &c_string(path));
    let module = template!("rangemark.F90").replace("\"@LIBRARY@\"", &fortran_string(path));
    let versioned = |text: &str| text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    let files = [
        ("include/rangemark.h", header),
        ("include/rangemark.F90", module),
        ("lib/cmake/rangemark/rangemark-config.cmake", template!("rangemark-config.cmake").into()),
        (
            "lib/cmake/rangemark/rangemark-config-version.cmake",
            versioned(template!("rangemark-config-version.cmake")),
        ),
        ("lib/pkgconfig/rangemark.pc", versioned(template!("rangemark.pc"))),
    ];
    output::write(&library, Existing::Replace, |out| Ok(out.write_all(libraries::contents(C_LIBRARY))?))?;
    for (name, text) in files {
        output::write(&folder.join(name), Existing::Replace, |out| Ok(out.write_all(text.as_bytes())?))?;
    }
    say(format_args!(
        "wrote {}; add its include/ to -I, or the folder to CMAKE_PREFIX_PATH",
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// Whether it means only itself in a string of either language, and to their preprocessors.
fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"/._-".contains(&byte)
}

fn c_string(bytes: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in bytes {
        if is_plain(byte) { literal.push(byte.into()) } else { literal += &format!("\\{byte:03o}") }
    }
    literal + "\""
}

/// Fortran has no escapes, and a line may have 132 characters.
fn fortran_string(bytes: &[u8]) -> String {
    let mut expression = String::from('"');
    let mut line_start = 0;
    for &byte in bytes {
        if expression.len() - line_start > 64 {
            expression += "\" // &\n    \"";
            line_start = expression.len();
        }
        if is_plain(byte) {
            expression.push(byte.into())
        } else {
            expression += &format!("\"//char({byte})//\"")
        }
    }
    expression + "\""
}

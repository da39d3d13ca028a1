//! The functions at an address in a binary, from its symbol table and its debug information. Only local files are read.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

/// Where distributions install debug information.
const DEBUG_ROOT: &str = "/usr/lib/debug";

/// A function, and the place in it. What is not known is empty or 0.
#[derive(Default)]
pub struct NamedFrame {
    pub name: String,
    pub file: String,
    pub line: u32,
}

struct FunctionSymbol {
    addresses: Range<u64>,
    mangled: Box<str>,
}

#[derive(Default)]
pub struct SymbolTable {
    /// In order of address.
    functions: Vec<FunctionSymbol>,
    debug: Option<Loader>,
}

impl SymbolTable {
    pub fn read(path: &Path) -> Self {
        let mut table = Self::default();
        let apart = table.add_symbols(path);
        if let Some(apart) = &apart {
            table.add_symbols(apart);
        }
        // Of several names for one function, such as `read` and `__libc_read`, the shortest is the familiar one.
        table.functions.sort_by_key(|function| (function.addresses.start, function.mangled.len()));
        table.functions.dedup_by_key(|function| function.addresses.start);
        // The C library is in every stack. Its lines take a tenth of a second to unpack, and are nobody's to change.
        let name = path.file_name().unwrap_or_default().as_bytes();
        if !name.starts_with(b"libc.so") && !name.starts_with(b"ld-linux") {
            table.debug = Loader::new(apart.as_deref().unwrap_or(path)).ok();
        }
        table
    }

    /// Gives the file that has this one's debug information, if there is such a file.
    fn add_symbols(&mut self, path: &Path) -> Option<PathBuf> {
        let reader = ReadCache::new(File::open(path).ok()?);
        let elf = object::File::parse(&reader).ok()?;
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            if let (SymbolKind::Text, 1.., Ok(name)) = (symbol.kind(), symbol.size(), symbol.name()) {
                let unversioned = name.split('@').next().unwrap_or(name);
                let addresses = symbol.address()..symbol.address().saturating_add(symbol.size());
                self.functions.push(FunctionSymbol { addresses, mangled: unversioned.into() });
            }
        }
        let id = elf.build_id().ok()?;
        let mut candidates = Vec::new();
        if let Some([first, rest @ ..]) = id {
            let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
            candidates.push(PathBuf::from(format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug")));
        }
        if let Ok(Some((name, _))) = elf.gnu_debuglink() {
            let (folder, name) = (path.parent()?, std::ffi::OsStr::from_bytes(name));
            let installed = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").ok()?);
            candidates.extend([folder.join(name), folder.join(".debug").join(name), installed.join(name)]);
        }
        candidates.into_iter().find(|candidate| candidate != path && has_build_id(candidate, id))
    }

    /// The function at the address, followed by those that were inlined into it there. Its name may be empty.
    pub fn frames(&self, address: u64) -> Vec<NamedFrame> {
        let mut frames = Vec::new();
        if let Some(Ok(mut found)) = self.debug.as_ref().map(|debug| debug.find_frames(address)) {
            while let Ok(Some(frame)) = found.next() {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let (file, line) = frame.location.map_or((None, None), |place| (place.file, place.line));
                let file = file.unwrap_or_default();
                frames.push(NamedFrame {
                    name: readable(&name.unwrap_or_default(), file.as_ref()),
                    file: file.into(),
                    line: line.unwrap_or(0),
                });
            }
        }
        frames.reverse();
        frames.resize_with(frames.len().max(1), NamedFrame::default);
        // With line tables alone, only the symbol has the function's whole path.
        let after = self.functions.partition_point(|function| function.addresses.start <= address);
        if let Some(function) =
            self.functions[..after].last().filter(|last| last.addresses.contains(&address))
        {
            frames[0].name = demangle(&function.mangled).into();
        }
        frames
    }
}

/// Whether the file is there, and is of the same build.
fn has_build_id(path: &Path, id: Option<&[u8]>) -> bool {
    let Ok(file) = File::open(path) else { return false };
    object::File::parse(&ReadCache::new(file)).is_ok_and(|elf| elf.build_id() == Ok(id))
}

/// With line tables alone, Rust names a function by its last part and its type arguments, as in `next<u8>`. That is given
/// its file's module instead.
fn readable(name: &str, file: &Path) -> String {
    let demangled = demangle(name);
    if name.is_empty() || demangled != name || file.extension() != Some("rs".as_ref()) {
        return demangled.into();
    }
    let stem = file.with_extension("");
    let mut parts = stem.iter().rev().map(|part| part.to_string_lossy());
    let module = parts.find(|part| !["mod", "lib", "src"].contains(&&**part)).unwrap_or_default();
    format!("{module}::{}", name.split('<').next().unwrap_or(name))
}

/// A compiler's copy or part of a function, such as `f.isra.0` or `f.cold`, gets the function's name.
fn demangle(symbol: &str) -> Cow<'_, str> {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        // Rust's older scheme is valid C++, and only the hash at the end tells it apart.
        let (with_hash, without) = (format!("{rust}"), format!("{rust:#}"));
        if with_hash != without || !symbol.starts_with("_Z") {
            return without.into();
        }
    }
    let whole = symbol.split_once('.').map_or(symbol, |(whole, _)| whole);
    if whole.starts_with("_Z") {
        let cpp =
            cpp_demangle::Symbol::new(whole).ok().and_then(|cpp| cpp.demangle(&Default::default()).ok());
        return cpp.map_or(symbol.into(), Cow::from);
    }
    let is_copy =
        [".isra.", ".part.", ".constprop.", ".cold", ".lto_priv."].iter().any(|mark| symbol.contains(mark));
    if is_copy { whole.into() } else { symbol.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_each_language_are_readable() {
        for (symbol, name) in [
            ("_ZN3app4work17h0123456789abcdefE", "app::work"),
            ("_ZN3app4work17h0123456789abcdefE.llvm.123", "app::work"),
            ("_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"),
            ("_ZN4mesh6refineEi.isra.0", "mesh::refine(int)"),
            ("deflate_fast.constprop.0", "deflate_fast"),
            ("main.worker", "main.worker"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(readable(symbol, "a.c".as_ref()), name);
        }
        assert_eq!(readable("next<u8>", "/std/src/sync/mpsc/mod.rs".as_ref()), "mpsc::next");
        assert_eq!(readable("_ZN3app4work17h0123456789abcdefE", "src/main.rs".as_ref()), "app::work");
    }
}

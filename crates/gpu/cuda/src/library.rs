//! Shared libraries, through the loader's own calls, which need no heap of Rust's. No library is ever closed.

use std::ffi::{CStr, c_char, c_void};

use rangemark_recorder::any_library;
use rangemark_recorder::bytes::c_text;
use rangemark_recorder::limits::PATH_BYTES;
use rangemark_recorder::text::Text;

pub(crate) type PathText = Text<PATH_BYTES>;
/// Why something cannot be used, as part of a sentence.
pub(crate) type Reason = Text<512>;

pub(crate) fn reason(text: std::fmt::Arguments<'_>) -> Reason {
    let mut reason = Reason::new();
    reason.print(text);
    reason
}

pub(crate) struct Library(*mut c_void);

impl Library {
    pub fn open(path: &CStr) -> Result<Self, Reason> {
        // SAFETY: the path ends with a NUL. That the library is fit to run is up to whoever installed it.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        if handle.is_null() { Err(loader_error()) } else { Ok(Self(handle)) }
    }

    /// The file that the loader has found for it.
    pub fn path(&self) -> PathText {
        /// The start of a `link_map`.
        #[repr(C)]
        struct LoadedObject {
            base: usize,
            name: *const c_char,
        }
        let mut object: Option<&LoadedObject> = None;
        // SAFETY: the handle is open, and this request writes one pointer, to what lives as long as the library.
        unsafe { libc::dlinfo(self.0, libc::RTLD_DI_LINKMAP, (&raw mut object).cast()) };
        let mut path = PathText::new();
        // SAFETY: a loaded object's name is a C string.
        path.push(object.and_then(|object| unsafe { c_text(object.name) }).unwrap_or_default());
        path
    }

    pub fn symbol(&self, name: &CStr) -> Result<*mut c_void, Reason> {
        // SAFETY: the handle is open, and the name ends with a NUL.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        if address.is_null() { Err(loader_error()) } else { Ok(address) }
    }
}

fn loader_error() -> Reason {
    // SAFETY: it has no preconditions.
    let message = unsafe { libc::dlerror() };
    let mut reason = Reason::new();
    // SAFETY: the message is null, or lasts until this thread's next call of the loader.
    reason.push(unsafe { c_text(message) }.unwrap_or(b"the loader gives no reason"));
    reason
}

/// Declares a struct of C functions that each return a status, and `load`, which finds them all in a library.
macro_rules! functions {
    ($name:ident { $($field:ident = $symbol:literal ($($parameter:ty),*);)* }) => {
        struct $name {
            $($field: unsafe extern "C" fn($($parameter),*) -> u32,)*
        }

        impl $name {
            fn load(library: &Library) -> Result<Self, Reason> {
                Ok(Self {$(
                    $field: {
                        type Function = unsafe extern "C" fn($($parameter),*) -> u32;
                        let address = library.symbol($symbol)?;
                        // SAFETY: the function of this name has this signature in NVIDIA's headers.
                        unsafe { std::mem::transmute::<*mut std::ffi::c_void, Function>(address) }
                    },
                )*})
            }
        }
    };
}
pub(crate) use functions;

/// The path of the first loaded library for which `is_wanted` holds.
pub(crate) fn find_loaded(is_wanted: fn(&[u8]) -> bool) -> Option<PathText> {
    let mut found = PathText::new();
    let is_found = any_library(&mut |path| {
        let is_this = is_wanted(path.to_bytes());
        if is_this {
            found.push(path.to_bytes());
        }
        is_this
    });
    if is_found { Some(found) } else { None }
}

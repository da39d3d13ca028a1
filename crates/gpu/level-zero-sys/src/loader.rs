//! The loader library and its functions.

use std::ffi::{c_char, c_void};
use std::{fmt, io};

use libloading::Library;

use crate::result::*;
use crate::sys::{self, LIBRARY};
use crate::types::*;

/// The Level Zero loader. It is never unloaded, since drivers and callbacks outlive any owner.
///
/// ```
/// if let Ok(ze) = level_zero_sys::Loader::open() {
///     assert!(ze.has("zeInit"));
/// }
/// ```
pub struct Loader {
    library: std::mem::ManuallyDrop<Library>,
    functions: Functions,
}

static_assertions::assert_impl_all!(Loader: Send, Sync);

impl Loader {
    /// Loads the loader. This starts no driver.
    ///
    /// ```
    /// if let Err(error) = level_zero_sys::Loader::open() {
    ///     println!("Level Zero is not installed: {error}");
    /// }
    /// ```
    pub fn open() -> io::Result<Self> {
        // SAFETY: the loader's initialisers only set up its own state.
        unsafe { Library::new(LIBRARY) }.map(Self::new).map_err(io::Error::other)
    }

    /// The loader, if the program has already loaded it, by whatever path. Always `None` except on Linux.
    ///
    /// ```
    /// let in_use = level_zero_sys::Loader::already_loaded().is_some();
    /// println!("this program uses Level Zero: {in_use}");
    /// ```
    pub fn already_loaded() -> Option<Self> {
        sys::already_loaded().map(Self::new)
    }

    fn new(library: Library) -> Self {
        Self { functions: Functions::find(&library), library: std::mem::ManuallyDrop::new(library) }
    }

    /// The address of any function of the loader, declared here or not.
    ///
    /// ```
    /// if let Ok(ze) = level_zero_sys::Loader::open() {
    ///     assert!(ze.address("zeFenceCreate").is_some());
    /// }
    /// ```
    pub fn address(&self, function: &str) -> Option<*mut c_void> {
        let address = address(&self.library, function);
        if address.is_null() { None } else { Some(address) }
    }

    /// Whether this version of the loader has a function. The driver may still lack it.
    ///
    /// ```
    /// if let Ok(ze) = level_zero_sys::Loader::open() {
    ///     assert!(!ze.has("zeMakeCoffee"));
    /// }
    /// ```
    pub fn has(&self, function: &str) -> bool {
        self.address(function).is_some()
    }

    /// Calls `zelTracer<call>RegisterCallback`, where `call` is a function's name without its `ze` or `zer`.
    ///
    /// # Safety
    ///
    /// `tracer` must be a live tracer, and `callback` must read `params` only as that function's arguments.
    ///
    /// ```
    /// use level_zero_sys::*;
    /// use std::ffi::c_void;
    ///
    /// unsafe extern "C" fn say(_: *mut c_void, result: ze_result_t, _: *mut c_void, _: *mut *mut c_void) {
    ///     println!("zeKernelCreate: {result}");
    /// }
    ///
    /// let Ok(ze) = Loader::open() else { return };
    /// let desc = zel_tracer_desc_t { pUserData: std::ptr::dangling_mut(), ..Default::default() };
    /// let mut tracer = zel_tracer_handle_t::default();
    /// // SAFETY: the pointers are to live values.
    /// if unsafe { ze.zelTracerCreate(&desc, &mut tracer) } == ZE_RESULT_SUCCESS {
    ///     // SAFETY: the tracer is alive, and `say` reads no argument.
    ///     unsafe { ze.register_callback(tracer, "KernelCreate", ZEL_REGISTER_EPILOGUE, say) };
    ///     // SAFETY: the tracer is alive, and its user data is never read.
    ///     unsafe { ze.zelTracerSetEnabled(tracer, 1) };
    /// }
    /// ```
    pub unsafe fn register_callback(
        &self,
        tracer: zel_tracer_handle_t,
        call: &str,
        when: u32,
        callback: zel_tracer_callback_t,
    ) -> ze_result_t {
        type Register = unsafe extern "C" fn(zel_tracer_handle_t, u32, zel_tracer_callback_t) -> ze_result_t;
        match self.address(&format!("zelTracer{call}RegisterCallback")) {
            // `DriverExtension` is named like the others, but takes other arguments.
            Some(address) if call != "DriverExtension" => {
                // SAFETY: every other function whose name has this form has this signature.
                let register = unsafe { std::mem::transmute::<*mut c_void, Register>(address) };
                // SAFETY: the tracer is alive, and the callback fits this call.
                unsafe { register(tracer, when, callback) }
            }
            _ => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        }
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").finish_non_exhaustive()
    }
}

fn address(library: &Library, function: &str) -> *mut c_void {
    // SAFETY: the symbol's address is only read as an address.
    match unsafe { library.get::<*mut c_void>(function.as_bytes()) } {
        Ok(symbol) => *symbol,
        Err(_) => std::ptr::null_mut(),
    }
}

macro_rules! functions {
    ($(#[doc = $doc:literal] fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        struct Functions {
            $($name: Option<unsafe extern "C" fn($($type),*) -> ze_result_t>,)*
        }

        impl Functions {
            #[allow(clippy::missing_transmute_annotations)]
            fn find(library: &Library) -> Self {
                Self {$(
                    // SAFETY: null becomes `None`, and a test compares each signature with the C header.
                    $name: unsafe { std::mem::transmute(address(library, stringify!($name))) },
                )*}
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl Loader {$(
            #[doc = $doc]
            #[doc = ""]
            #[doc = "# Safety"]
            #[doc = ""]
            #[doc = concat!("The Level Zero specification's rules for `", stringify!($name), "` apply.")]
            #[inline]
            pub unsafe fn $name(&self, $($argument: $type),*) -> ze_result_t {
                match self.functions.$name {
                    // SAFETY: the caller keeps the function's rules, and the library is never unloaded.
                    Some(function) => unsafe { function($($argument),*) },
                    None => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                }
            }
        )*}

        #[cfg(test)]
        pub(crate) const FUNCTIONS: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

include!("functions.rs");

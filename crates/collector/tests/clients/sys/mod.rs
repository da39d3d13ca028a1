//! What differs between the clients on Linux and on Windows.

/// A string of `wchar_t`.
#[cfg(not(windows))]
pub fn wide(text: &str) -> *const u32 {
    Vec::leak(text.chars().map(u32::from).chain([0]).collect()).as_ptr()
}

#[cfg(windows)]
pub fn wide(text: &str) -> *const u16 {
    Vec::leak(text.encode_utf16().chain([0]).collect()).as_ptr()
}

/// ITT's declarations, under the names that they have on Linux.
#[cfg(all(
    any(target_env = "gnu", target_env = "msvc"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub mod itt {
    pub use ittapi_sys::*;
    #[cfg(windows)]
    pub use ittapi_sys::{
        __itt_counter_create_typedA_ptr__3_0 as __itt_counter_create_typed_ptr__3_0,
        __itt_counter_createA_ptr__3_0 as __itt_counter_create_ptr__3_0,
        __itt_counter_createA_v3_ptr__3_0 as __itt_counter_create_v3_ptr__3_0,
        __itt_domain_createA_ptr__3_0 as __itt_domain_create_ptr__3_0,
        __itt_event_createA_ptr__3_0 as __itt_event_create_ptr__3_0,
        __itt_metadata_str_add_with_scopeA_ptr__3_0 as __itt_metadata_str_add_with_scope_ptr__3_0,
        __itt_metadata_str_addA_ptr__3_0 as __itt_metadata_str_add_ptr__3_0,
        __itt_string_handle_createA_ptr__3_0 as __itt_string_handle_create_ptr__3_0,
        __itt_thread_set_nameA_ptr__3_0 as __itt_thread_set_name_ptr__3_0,
    };
}

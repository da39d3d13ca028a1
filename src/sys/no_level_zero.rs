//! What stands for the Level Zero tracer in a build that has none.
#![allow(unsafe_code)]

pub const IS_BUILT: bool = false;

#[inline(always)]
pub fn attach_late() {}

#[derive(Debug)]
pub enum DeviceRangeGuard {}

#[inline(always)]
pub unsafe fn begin(_: *mut std::ffi::c_void, _: &str) -> Option<DeviceRangeGuard> {
    None
}

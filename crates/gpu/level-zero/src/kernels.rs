//! The names and group sizes of the program's kernels.

use std::ffi::CStr;
use std::ptr::null_mut;

use level_zero_sys::{Loader, ZE_RESULT_SUCCESS};
use rangemark_recorder::Name;

use crate::driver::ZeKernel;
use crate::group_sizes::GroupSizeSlot;
use crate::handle_map::HandleMap;
use crate::memory;
use crate::work::{NamedWork, WorkShape, traced_name};

struct KernelInfo {
    name: &'static Name,
    /// Used only if the kernel has no [`GroupSizeSlot`].
    group_size: Option<[u32; 3]>,
}

#[derive(Default)]
pub(crate) struct Kernels(HandleMap<ZeKernel, KernelInfo>);

impl Kernels {
    pub fn add(&mut self, kernel: ZeKernel, name: &[u8]) {
        GroupSizeSlot::free(kernel);
        self.0.insert(kernel, KernelInfo { name: traced_name(name), group_size: None });
    }

    pub fn remove(&mut self, kernel: ZeKernel) {
        GroupSizeSlot::free(kernel);
        self.0.remove(kernel);
    }

    pub fn set_group_size(&mut self, ze: &Loader, kernel: ZeKernel, size: [u32; 3]) {
        match GroupSizeSlot::take(kernel) {
            Some(slot) => slot.set(size),
            None => self.get(ze, kernel).group_size = Some(size),
        }
    }

    /// A launch that gives no group size has the one that was last set for the kernel.
    pub fn describe_launch(
        &mut self,
        ze: &Loader,
        kernel: ZeKernel,
        group_count: Option<[u32; 3]>,
        mut group_size: Option<[u32; 3]>,
    ) -> NamedWork {
        let info = self.get(ze, kernel);
        if group_size.is_none() {
            group_size = match GroupSizeSlot::of(kernel) {
                Some(slot) => Some(slot.get()),
                None => info.group_size,
            };
        }
        NamedWork { name: info.name, shape: WorkShape::Kernel { group_size, group_count } }
    }

    /// A kernel that the program is using. If its creation was not seen, the driver is asked for its name.
    fn get(&mut self, ze: &Loader, kernel: ZeKernel) -> &mut KernelInfo {
        self.0.get_or_insert_with(kernel, || {
            let name = query_name(ze, kernel).unwrap_or_else(|| traced_name(b"(unknown kernel)"));
            KernelInfo { name, group_size: None }
        })
    }
}

#[cold]
fn query_name(ze: &Loader, kernel: ZeKernel) -> Option<&'static Name> {
    if kernel.0.is_null() {
        return None;
    }
    let mut size = 0;
    // SAFETY: the program is using the kernel. With no buffer, the call only gives the size.
    if unsafe { ze.zeKernelGetName(kernel, &mut size, null_mut()) } != ZE_RESULT_SUCCESS {
        return None;
    }
    let mut buffer = Vec::<u8>::new();
    memory::reserve(&mut buffer, size + 1).ok()?;
    buffer.resize(size + 1, 0);
    // SAFETY: the program is using the kernel, and the buffer has room for `size` bytes.
    unsafe { ze.zeKernelGetName(kernel, &mut size, buffer.as_mut_ptr().cast()) };
    match CStr::from_bytes_until_nul(&buffer) {
        Ok(name) if !name.is_empty() => Some(traced_name(name.to_bytes())),
        _ => None,
    }
}

//! From the arguments of an append to what the trace says of its command.

use std::ffi::c_void;
use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark_recorder::Name;
use rangemark_recorder::device::Memory;

use crate::driver::ZeContext;
use crate::images::{Images, volume};
use crate::kernels::Kernels;
use crate::params::{
    CopyFromContextParams, CopyParams, CopyRegionParams, FillParams, ImageRegionParams, ImageToMemoryParams,
    LaunchParams, LaunchWithArgumentsParams, MemoryToImageParams, Params,
};
use crate::work::{NamedWork, WorkShape};

/// Appends whose first arguments are the same.
#[derive(Clone, Copy)]
pub(crate) enum AppendKind {
    Launch,
    LaunchWithArguments,
    /// Only the device knows the group count.
    LaunchIndirect,
    Copy,
    CopyFromContext,
    CopyRegion,
    Fill,
    Image,
    ImageRegion,
    ImageToMemory,
    MemoryToImage,
    /// Known only by the call's name, such as a barrier or a graph.
    Other,
}

impl AppendKind {
    pub fn is_launch(self) -> bool {
        matches!(self, Self::Launch | Self::LaunchWithArguments | Self::LaunchIndirect)
    }
}

/// A call that appends a command which is timed.
#[derive(Clone, Copy)]
pub(crate) struct AppendCall {
    pub name: &'static Name,
    pub kind: AppendKind,
    /// Where the event that it signals is among the arguments.
    pub signal_position: usize,
    pub params: Params,
}

impl AppendCall {
    /// `context` is the list's.
    ///
    /// # Safety
    ///
    /// `params` must be those of a call of this `kind`.
    pub unsafe fn describe(
        &self,
        ze: &Loader,
        context: ZeContext,
        kernels: &mut Kernels,
        images: &Images,
    ) -> NamedWork {
        let params = self.params;
        let memory = |address: &*const c_void| memory_at(ze, context, *address);
        let copy = |from, to, bytes| NamedWork::copy(self.name, Some(from), to, bytes);
        match self.kind {
            AppendKind::Launch => {
                // SAFETY: these calls take a kernel and a pointer to its group count.
                let call: &LaunchParams = unsafe { params.view() };
                kernels.describe_launch(ze, *call.kernel, call.group_count.copied(), None)
            }
            AppendKind::LaunchWithArguments => {
                // SAFETY: this call takes a kernel, and its group count and size by value.
                let call: &LaunchWithArgumentsParams = unsafe { params.view() };
                kernels.describe_launch(ze, *call.kernel, Some(*call.group_count), Some(*call.group_size))
            }
            AppendKind::LaunchIndirect => {
                // SAFETY: the kernel follows the list.
                let kernel = unsafe { params.get(1) };
                kernels.describe_launch(ze, kernel, None, None)
            }
            AppendKind::Copy => {
                // SAFETY: these calls take a destination, a source and a size.
                let call: &CopyParams = unsafe { params.view() };
                copy(memory(call.from), memory(call.to), Some(*call.bytes as u64))
            }
            AppendKind::CopyFromContext => {
                // SAFETY: this call takes a destination, a source with its context, and a size.
                let call: &CopyFromContextParams = unsafe { params.view() };
                copy(memory_at(ze, *call.from_context, *call.from), memory(call.to), Some(*call.bytes as u64))
            }
            AppendKind::CopyRegion => {
                // SAFETY: this call takes a destination with its region and pitches, then a source.
                let call: &CopyRegionParams = unsafe { params.view() };
                let bytes =
                    call.region.map(|region| volume(region.width.into(), &[region.height, region.depth]));
                copy(memory(call.from), memory(call.to), bytes)
            }
            AppendKind::Fill => {
                // SAFETY: these calls take a destination, a pattern with its size, and a size.
                let call: &FillParams = unsafe { params.view() };
                NamedWork::copy(self.name, None, memory(call.to), Some(*call.bytes as u64))
            }
            AppendKind::Image => {
                // SAFETY: the destination image follows the list.
                let image = unsafe { params.get(1) };
                copy(Memory::Device, Memory::Device, images.bytes(image, None))
            }
            AppendKind::ImageRegion => {
                // SAFETY: this call takes two images and the destination's region.
                let call: &ImageRegionParams = unsafe { params.view() };
                copy(Memory::Device, Memory::Device, images.bytes(*call.to, *call.region))
            }
            AppendKind::ImageToMemory => {
                // SAFETY: these calls take a destination, an image and its region.
                let call: &ImageToMemoryParams = unsafe { params.view() };
                copy(Memory::Device, memory(call.to), images.bytes(*call.from, *call.region))
            }
            AppendKind::MemoryToImage => {
                // SAFETY: these calls take an image, a source and the image's region.
                let call: &MemoryToImageParams = unsafe { params.view() };
                copy(memory(call.from), Memory::Device, images.bytes(*call.to, *call.region))
            }
            AppendKind::Other => NamedWork {
                name: self.name,
                shape: WorkShape::Kernel { group_size: None, group_count: None },
            },
        }
    }
}

fn memory_at(ze: &Loader, context: ZeContext, address: *const c_void) -> Memory {
    if address.is_null() || context.0.is_null() {
        return Memory::Unregistered;
    }
    let mut properties = ze_memory_allocation_properties_t::default();
    // SAFETY: the program is using the context, and any address may be asked about. A failure leaves the type unknown.
    unsafe { ze.zeMemGetAllocProperties(context, address, &mut properties, null_mut()) };
    match properties.r#type {
        ZE_MEMORY_TYPE_HOST | ZE_MEMORY_TYPE_HOST_IMPORTED => Memory::Host,
        ZE_MEMORY_TYPE_DEVICE => Memory::Device,
        ZE_MEMORY_TYPE_SHARED => Memory::Shared,
        _ => Memory::Unregistered,
    }
}

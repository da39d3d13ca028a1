//! What a command is: its name and sizes, copied when it is appended, since handles are reused.

use std::ffi::c_void;
use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark_recorder::device::{DeviceCopy, Memory};
use rangemark_recorder::text::Text;

use crate::group_sizes::Slot;
use crate::map::Map;
use crate::output::{self, Label};
use crate::params::Params;
use crate::{Context, memory};

#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub name: Label,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Kernel { group_size: Option<[u32; 3]>, group_count: Option<[u32; 3]> },
    Copy(DeviceCopy),
    Range,
}

/// How to read an append's arguments. Numbers are their positions; the list is at 0.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// A kernel at 1, and a pointer to the group count at 2.
    Launch,
    /// A kernel at 1, then the group count and the group size by value.
    LaunchWithArguments,
    /// A kernel at 1, whose group count only the device knows.
    LaunchIndirect,
    /// Known only by the call's name.
    Other,
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    /// The source lies in the context at 2.
    CopyFromContext,
    CopyRegion,
    Fill,
    /// `None` for an end that is the image.
    Image {
        image: usize,
        region: Option<usize>,
        to: Option<usize>,
        from: Option<usize>,
    },
}

struct Kernel {
    name: Label,
    /// Used only if the kernel has no [`Slot`].
    group_size: Option<[u32; 3]>,
}

#[derive(Clone, Copy)]
struct Image {
    pixel_bytes: u64,
    pixels: u64,
}

#[derive(Default)]
pub(crate) struct Catalogue {
    kernels: Map<ze_kernel_handle_t, Kernel>,
    images: Map<ze_image_handle_t, Image>,
}

/// Bytes a pixel for the image layouts from 0. The video layouts after them have no one size.
const PIXEL_BYTES: [u64; 14] = [1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2];

impl Catalogue {
    pub fn add_kernel(&mut self, kernel: ze_kernel_handle_t, name: &[u8]) {
        Slot::free(kernel);
        self.kernels.insert(kernel, Kernel { name: output::name(name), group_size: None });
    }

    pub fn set_group_size(&mut self, ze: &Loader, kernel: ze_kernel_handle_t, size: [u32; 3]) {
        match Slot::take(kernel) {
            Some(slot) => slot.set(size),
            None => self.kernel(ze, kernel).group_size = Some(size),
        }
    }

    pub fn remove_kernel(&mut self, kernel: ze_kernel_handle_t) {
        Slot::free(kernel);
        self.kernels.remove(&kernel);
    }

    pub fn add_image(&mut self, image: ze_image_handle_t, desc: &ze_image_desc_t) {
        if let Some(&pixel_bytes) = PIXEL_BYTES.get(desc.format.layout as usize) {
            let pixels = volume(desc.width, [desc.height, desc.depth, desc.arraylevels]);
            self.images.insert(image, Image { pixel_bytes, pixels });
        }
    }

    pub fn remove_image(&mut self, image: ze_image_handle_t) {
        self.images.remove(&image);
    }

    fn kernel(&mut self, ze: &Loader, kernel: ze_kernel_handle_t) -> &mut Kernel {
        self.kernels.entry(kernel).or_insert_with(|| Kernel { name: ask_name(ze, kernel), group_size: None })
    }

    /// Describes an append to a list in `context`.
    ///
    /// # Safety
    ///
    /// `params` must be those of a call that has this `form`.
    pub unsafe fn describe(
        &mut self,
        ze: &Loader,
        context: Context,
        call: Label,
        form: Form,
        params: Params,
    ) -> Work {
        let copy = |from, to, bytes| {
            let copy = DeviceCopy { from, to: Some(to), bytes, ..DeviceCopy::default() };
            let mut name = Text::<80>::new();
            for part in [call.text(), b"(", copy.direction().as_bytes(), b")"] {
                name.push(part);
            }
            Work { name: output::name(name.as_bytes()), shape: Shape::Copy(copy) }
        };
        // SAFETY: each arm reads the arguments that its form describes.
        unsafe {
            let place = |argument| memory_kind(ze, context, params.get(argument));
            let size = |argument| Some(params.get::<usize>(argument) as u64);
            let mut launch = |group_count, size: Option<[u32; 3]>| {
                let kernel = self.kernel(ze, params.get(1));
                let group_size =
                    size.or_else(|| Slot::of(params.get(1)).map(Slot::get)).or(kernel.group_size);
                Work { name: kernel.name, shape: Shape::Kernel { group_size, group_count } }
            };
            match form {
                Form::Launch => launch(params.pointee(2), None),
                Form::LaunchWithArguments => launch(Some(params.get(2)), Some(params.get(3))),
                Form::LaunchIndirect => launch(None, None),
                Form::Other => {
                    Work { name: call, shape: Shape::Kernel { group_size: None, group_count: None } }
                }
                Form::Copy { to, from, bytes } => copy(Some(place(from)), place(to), size(bytes)),
                Form::CopyFromContext => {
                    copy(Some(memory_kind(ze, params.get(2), params.get(3))), place(1), size(4))
                }
                Form::CopyRegion => {
                    let region = params.pointee::<ze_copy_region_t>(2);
                    copy(
                        Some(place(5)),
                        place(1),
                        region.map(|r| volume(r.width.into(), [r.height, r.depth, 1])),
                    )
                }
                Form::Fill => copy(None, place(1), size(4)),
                Form::Image { image, region, to, from } => {
                    let region = region.and_then(|argument| params.pointee::<ze_image_region_t>(argument));
                    let pixels = region.map(|r| volume(r.width.into(), [r.height, r.depth, 1]));
                    let image = self.images.get(&params.get(image));
                    let bytes =
                        image.map(|image| pixels.unwrap_or(image.pixels).saturating_mul(image.pixel_bytes));
                    copy(Some(from.map_or(Memory::Device, place)), to.map_or(Memory::Device, place), bytes)
                }
            }
        }
    }
}

/// A dimension that is not in use may be zero.
fn volume(width: u64, others: [u32; 3]) -> u64 {
    others.iter().fold(width, |product, &size| product.saturating_mul(size.max(1).into()))
}

fn memory_kind(ze: &Loader, context: Context, address: *const c_void) -> Memory {
    let mut properties = ze_memory_allocation_properties_t::default();
    if !address.is_null() && !context.0.is_null() {
        // SAFETY: the program is using the context, and any address may be asked about. A failure leaves it unknown.
        unsafe { ze.zeMemGetAllocProperties(context, address, &mut properties, null_mut()) };
    }
    match properties.r#type {
        ZE_MEMORY_TYPE_HOST | ZE_MEMORY_TYPE_HOST_IMPORTED => Memory::Host,
        ZE_MEMORY_TYPE_DEVICE => Memory::Device,
        ZE_MEMORY_TYPE_SHARED => Memory::Shared,
        _ => Memory::Unregistered,
    }
}

/// The name of a kernel whose creation was not seen.
fn ask_name(ze: &Loader, kernel: ze_kernel_handle_t) -> Label {
    let (mut size, mut name) = (0, Vec::<u8>::new());
    // SAFETY: the program is using the kernel, and the second call has room for `size` bytes.
    unsafe {
        if !kernel.0.is_null()
            && ze.zeKernelGetName(kernel, &mut size, null_mut()) == ZE_RESULT_SUCCESS
            && memory::reserve(&mut name, size + 1)
        {
            name.resize(size + 1, 0);
            ze.zeKernelGetName(kernel, &mut size, name.as_mut_ptr().cast());
        }
    }
    output::name(
        name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty()).unwrap_or(b"(unknown kernel)"),
    )
}

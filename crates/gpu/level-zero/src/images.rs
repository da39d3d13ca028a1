//! The sizes of the program's images, from which the bytes of a copy follow.

use level_zero_sys::{ze_image_desc_t, ze_image_region_t};

use crate::driver::ZeImage;
use crate::handle_map::HandleMap;

/// Bytes a pixel for the image layouts from 0. The video layouts after them have no one size.
const PIXEL_BYTES: [u64; 14] = [1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2];

struct ImageSize {
    pixel_bytes: u64,
    pixels: u64,
}

#[derive(Default)]
pub(crate) struct Images(HandleMap<ZeImage, ImageSize>);

impl Images {
    pub fn add(&mut self, image: ZeImage, desc: &ze_image_desc_t) {
        if let Some(&pixel_bytes) = PIXEL_BYTES.get(desc.format.layout as usize) {
            let pixels = volume(desc.width, &[desc.height, desc.depth, desc.arraylevels]);
            self.0.insert(image, ImageSize { pixel_bytes, pixels });
        }
    }

    pub fn remove(&mut self, image: ZeImage) {
        self.0.remove(image);
    }

    /// The bytes of a region, or of the whole image. `None` if the size of its pixels is not known.
    pub fn bytes(&self, image: ZeImage, region: Option<&ze_image_region_t>) -> Option<u64> {
        let size = self.0.get(image)?;
        let pixels = match region {
            Some(region) => volume(region.width.into(), &[region.height, region.depth]),
            None => size.pixels,
        };
        Some(pixels.saturating_mul(size.pixel_bytes))
    }
}

/// The product of a box's sizes. A further dimension that is not in use may be given as zero.
pub(crate) fn volume(width: u64, further: &[u32]) -> u64 {
    let mut product = width;
    for &size in further {
        product = product.saturating_mul(size.max(1).into());
    }
    product
}

#[cfg(test)]
mod tests {
    use level_zero_sys::{ze_image_format_t, ze_image_handle_t};

    use super::*;

    fn bytes(layout: u32, region: Option<&ze_image_region_t>) -> Option<u64> {
        let image = ze_image_handle_t(std::ptr::dangling_mut());
        let format = ze_image_format_t { layout, ..Default::default() };
        let mut images = Images::default();
        images.add(image, &ze_image_desc_t { format, width: 640, height: 480, ..Default::default() });
        images.bytes(image, region)
    }

    #[test]
    fn a_copy_has_the_bytes_of_its_region_or_else_of_the_image() {
        let region = ze_image_region_t { width: 10, height: 3, ..Default::default() };
        assert_eq!(bytes(8, None), Some(640 * 480 * 16));
        assert_eq!(bytes(1, Some(&region)), Some(10 * 3 * 2));
    }

    #[test]
    fn a_video_layout_has_no_size() {
        assert_eq!(bytes(PIXEL_BYTES.len() as u32, None), None);
    }

    #[test]
    fn a_volume_ignores_unused_dimensions_and_saturates() {
        assert_eq!([volume(5, &[0, 0]), volume(0, &[2, 2]), volume(u64::MAX, &[2])], [5, 0, u64::MAX]);
    }
}

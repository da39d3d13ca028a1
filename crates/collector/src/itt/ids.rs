//! The ids that a program gives to its tasks, regions, frames and markers.

use rangemark_recorder::Key;

use super::domains::{IttDomain, domain_name};
use crate::open_ids::{self, IdSpace};

/// `__itt_id`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IttId {
    pub d1: u64,
    pub d2: u64,
    pub d3: u64,
}

impl IttId {
    pub const NONE: Self = Self { d1: 0, d2: 0, d3: 0 };

    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.d1 | self.d2 | self.d3 == 0
    }

    /// An id means something only within its domain.
    pub fn key(self, space: IdSpace, domain: Option<&IttDomain>) -> Key {
        // OpenCV's regions have no id, and nest on each thread.
        let thread = if space == IdSpace::IttRegion && self.is_none() { open_ids::this_thread() } else { 0 };
        open_ids::key(space, &[domain_name(domain).number().into(), self.d1, self.d2, self.d3, thread])
    }
}

//! How many kernels, copies and fills a launch of each executable graph makes.
//!
//! CUPTI says nothing of a graph's nodes until they have run. Their number tells when a launch is complete, and how
//! much was lost if it never is.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::abi::{Handle, node};
use crate::driver::Driver;

/// By the executable graph's address. One that is not here makes an unknown number.
#[derive(Default)]
pub(crate) struct GraphSizes(Mutex<FxHashMap<usize, u32>>);

impl GraphSizes {
    /// # Safety
    ///
    /// `graph` must be what this thread has just made `executable` from.
    pub unsafe fn add(&self, driver: &Driver, executable: Handle, graph: Handle) {
        // SAFETY: the program's call has not returned yet, so its graph is as it was.
        let size = unsafe { count_work(driver, graph) };
        let Ok(mut sizes) = self.0.lock() else { return };
        sizes.remove(&executable.addr());
        if let (Some(size), Ok(())) = (size, sizes.try_reserve(1)) {
            sizes.insert(executable.addr(), size);
        }
    }

    pub fn forget(&self, executable: Handle) {
        if let Ok(mut sizes) = self.0.lock() {
            sizes.remove(&executable.addr());
        }
    }

    pub fn get(&self, executable: Handle) -> Option<u32> {
        self.0.lock().ok()?.get(&executable.addr()).copied()
    }
}

/// `None` if only the device will know, as with a conditional node.
///
/// # Safety
///
/// The graph must be live, and no other thread may be changing it.
unsafe fn count_work(driver: &Driver, graph: Handle) -> Option<u32> {
    let mut count = 0_u32;
    // SAFETY: the graph is live and unchanging.
    for node in unsafe { driver.nodes(graph) }? {
        // SAFETY: the node is one of that graph's.
        let more = match unsafe { driver.node_type(node) }? {
            node::KERNEL | node::COPY | node::FILL => 1,
            node::GRAPH => {
                // SAFETY: the node is one of that graph's.
                let child = unsafe { driver.child_graph(node) }?;
                // SAFETY: a child graph is part of its parent.
                unsafe { count_work(driver, child) }?
            }
            node::CONDITIONAL => return None,
            _ => 0,
        };
        count = count.checked_add(more)?;
    }
    Some(count)
}

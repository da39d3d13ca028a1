//! The few calls that the tracer makes to NVIDIA's driver. None of them starts or waits for work.

use std::ffi::{c_char, c_int};
use std::ptr::{null, null_mut};

use rangemark_recorder::bytes::{before_first, c_text};
use rangemark_recorder::text::{Lossy, Text};

use crate::abi::Handle;
use crate::library::{Library, Reason, functions, reason};

functions!(DriverFunctions {
    initialise = c"cuInit" (u32);
    version = c"cuDriverGetVersion" (&mut c_int);
    error_name = c"cuGetErrorName" (u32, &mut *const c_char);
    device = c"cuDeviceGet" (&mut c_int, c_int);
    device_name = c"cuDeviceGetName" (*mut u8, c_int, c_int);
    device_uuid = c"cuDeviceGetUuid_v2" (&mut [u8; 16], c_int);
    is_capturing = c"cuStreamIsCapturing" (Handle, &mut u32);
    nodes = c"cuGraphGetNodes" (Handle, *mut Handle, &mut usize);
    node_type = c"cuGraphNodeGetType" (Handle, &mut u32);
    child_graph = c"cuGraphChildGraphNodeGetGraph" (Handle, &mut Handle);
});

/// `libcuda.so.1`.
pub struct Driver(DriverFunctions);

/// What the driver tells of a device.
pub struct DeviceFacts {
    pub product: Text<256>,
    pub uuid: [u8; 16],
}

impl Driver {
    /// Loads it, which does not start it.
    pub fn load() -> Result<Self, Reason> {
        match Library::open(c"libcuda.so.1").and_then(|library| DriverFunctions::load(&library)) {
            Ok(functions) => Ok(Self(functions)),
            Err(error) => {
                Err(reason(format_args!("there is no NVIDIA driver ({})", Lossy(error.as_bytes()))))
            }
        }
    }

    /// Starts it, as a program does. The tracer never calls this.
    pub fn initialise(&self) -> Result<(), Reason> {
        // SAFETY: its flags must be 0.
        match unsafe { (self.0.initialise)(0) } {
            0 => Ok(()),
            error => {
                let name = Lossy(self.error_name(error).unwrap_or(b"an unknown error"));
                Err(reason(format_args!("the driver finds no GPU to use (cuInit returns {name})")))
            }
        }
    }

    /// The newest CUDA that it can run, as 13020 for 13.2.
    pub fn version(&self) -> u32 {
        let mut version = 0;
        // SAFETY: it only writes the number, and may be called before `cuInit`.
        unsafe { (self.0.version)(&mut version) };
        version.unsigned_abs()
    }

    pub(crate) fn error_name(&self, error: u32) -> Option<&'static [u8]> {
        let mut name = null();
        // SAFETY: it only writes the pointer.
        unsafe { (self.0.error_name)(error, &mut name) };
        // SAFETY: that is null or a constant of the driver, which is never unloaded.
        unsafe { c_text(name) }
    }

    /// `None` past the last device.
    pub fn device(&self, index: u16) -> Option<DeviceFacts> {
        let mut device = 0;
        // SAFETY: it only writes the number, and refuses an index that is out of range.
        if unsafe { (self.0.device)(&mut device, index.into()) } != 0 {
            return None;
        }
        let mut facts = DeviceFacts { product: Text::new(), uuid: [0; 16] };
        let mut name = [0; 256];
        // SAFETY: the array has room for more than the length given.
        unsafe { (self.0.device_name)(name.as_mut_ptr(), 255, device) };
        facts.product.push(before_first(&name, 0));
        // SAFETY: a UUID has 16 bytes.
        unsafe { (self.0.device_uuid)(&mut facts.uuid, device) };
        Some(facts)
    }

    /// Whether work for this stream goes into a graph, and does not run.
    ///
    /// # Safety
    ///
    /// The stream must be one that the program is passing to the driver.
    pub(crate) unsafe fn is_capturing(&self, stream: Handle) -> bool {
        let mut status = 0;
        // SAFETY: the driver is about to get the same handle from the program.
        unsafe { (self.0.is_capturing)(stream, &mut status) };
        status != 0
    }

    /// `None` if the driver refuses, or there is no memory.
    ///
    /// # Safety
    ///
    /// The graph must be live, and no other thread may be changing it.
    pub(crate) unsafe fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        let mut count = 0;
        // SAFETY: the graph is live, and with no array the call only counts.
        if unsafe { (self.0.nodes)(graph, null_mut(), &mut count) } != 0 {
            return None;
        }
        let mut nodes = Vec::new();
        nodes.try_reserve_exact(count).ok()?;
        nodes.resize(count, null_mut());
        // SAFETY: the array has room for `count` nodes.
        if count > 0 && unsafe { (self.0.nodes)(graph, nodes.as_mut_ptr(), &mut count) } != 0 {
            return None;
        }
        Some(nodes)
    }

    /// # Safety
    ///
    /// The node must be from [`nodes`](Self::nodes), of a graph that is still live.
    pub(crate) unsafe fn node_type(&self, node: Handle) -> Option<u32> {
        let mut node_type = 0;
        // SAFETY: the node is live, and the call only writes the number.
        if unsafe { (self.0.node_type)(node, &mut node_type) } == 0 { Some(node_type) } else { None }
    }

    /// The graph inside a node, which lives as long as that does.
    ///
    /// # Safety
    ///
    /// The node must be from [`nodes`](Self::nodes), of a graph that is still live.
    pub(crate) unsafe fn child_graph(&self, node: Handle) -> Option<Handle> {
        let mut graph = null_mut();
        // SAFETY: the node is live, and the call only writes the handle.
        if unsafe { (self.0.child_graph)(node, &mut graph) } == 0 { Some(graph) } else { None }
    }
}

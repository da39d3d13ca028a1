//! CUPTI's functions.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::text::Lossy;

use crate::abi::{self, CallData, Handle};
use crate::library::{Library, Reason, functions, reason};

pub(crate) type OnCall = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallData);
pub(crate) type LendBuffer = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub(crate) type ReturnBuffer = extern "C" fn(Handle, u32, *mut u8, usize, usize);

functions!(VersionFunction {
    version = c"cuptiGetVersion" (&mut u32);
});

functions!(CuptiFunctions {
    result_name = c"cuptiGetResultString" (u32, &mut *const c_char);
    subscribe = c"cuptiSubscribe" (&mut Handle, OnCall, *mut c_void);
    unsubscribe = c"cuptiUnsubscribe" (Handle);
    call_name = c"cuptiGetCallbackName" (u32, u32, &mut *const c_char);
    enable_call = c"cuptiEnableCallback" (u32, Handle, u32, u32);
    enable_domain = c"cuptiEnableDomain" (u32, Handle, u32);
    device_id = c"cuptiGetDeviceId" (Handle, &mut u32);
    stream_id = c"cuptiGetStreamIdEx" (Handle, Handle, u8, &mut u32);
    set_attribute = c"cuptiActivitySetAttribute" (u32, &mut usize, &mut u8);
    set_clock = c"cuptiActivityRegisterTimestampCallback" (extern "C" fn() -> u64);
    set_buffers = c"cuptiActivityRegisterCallbacks" (LendBuffer, ReturnBuffer);
    enable_kind = c"cuptiActivityEnable" (u32);
    disable_kind = c"cuptiActivityDisable" (u32);
    flush = c"cuptiActivityFlushAll" (u32);
    next_record = c"cuptiActivityGetNextRecord" (*mut u8, usize, &mut *const u32);
});

pub(crate) struct Cupti(CuptiFunctions);

/// Our place as CUPTI's one client.
#[derive(Clone, Copy)]
pub(crate) struct Subscriber(Handle);

impl Cupti {
    /// Gives the functions and the major version of CUDA, which must be 12 or 13.
    pub fn load(library: &Library) -> Result<(Self, u32), Reason> {
        let mut version = 0;
        let get_version = VersionFunction::load(library)?.version;
        // SAFETY: it only writes the number.
        let status = unsafe { get_version(&mut version) };
        if status != 0 {
            return Err(reason(format_args!(
                "cuptiGetVersion returns {status}, so it may not suit the driver"
            )));
        }
        // Up to 12.9 the number rose by one or two with each release. Since then it spells the release.
        let major = match version {
            18..100 => 12,
            130_000..140_000 => 13,
            _ => {
                return Err(reason(format_args!(
                    "its API is version {version}, and only CUPTI 12 or 13 will do"
                )));
            }
        };
        Ok((Self(CuptiFunctions::load(library)?), major))
    }

    fn check(&self, call: &str, status: u32) -> Result<(), Reason> {
        if status == 0 {
            return Ok(());
        }
        let mut name = null();
        // SAFETY: it only writes the pointer.
        unsafe { (self.0.result_name)(status, &mut name) };
        // SAFETY: that is null or a constant of the library.
        let name = Lossy(unsafe { c_text(name) }.unwrap_or(b"an unknown error"));
        Err(reason(format_args!("{call} returns {name}")))
    }

    pub fn subscribe(&self, on_call: OnCall) -> Result<Subscriber, Reason> {
        let mut subscriber = null_mut();
        // SAFETY: the function stays mapped, since the recorder has pinned its library.
        match unsafe { (self.0.subscribe)(&mut subscriber, on_call, null_mut()) } {
            abi::ANOTHER_SUBSCRIBER => Err(reason(format_args!(
                "another tool, such as torch.profiler or Nsight, is using CUPTI, which has room for one"
            ))),
            status => self.check("cuptiSubscribe", status).map(|()| Subscriber(subscriber)),
        }
    }

    pub fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: the handle is from `subscribe`.
        unsafe { (self.0.unsubscribe)(subscriber.0) };
    }

    /// The name of the driver's call with this id, if there is one.
    pub fn call_name(&self, id: u32) -> Option<&'static [u8]> {
        let mut name = null();
        // SAFETY: it only writes the pointer, and refuses an id that it does not know.
        if unsafe { (self.0.call_name)(abi::DRIVER_API, id, &mut name) } != 0 {
            return None;
        }
        // SAFETY: that is null or a constant of the library.
        unsafe { c_text(name) }
    }

    pub fn enable_call(&self, subscriber: Subscriber, id: u32) -> Result<(), Reason> {
        // SAFETY: the handle is from `subscribe`.
        self.check("cuptiEnableCallback", unsafe {
            (self.0.enable_call)(1, subscriber.0, abi::DRIVER_API, id)
        })
    }

    pub fn enable_domain(&self, subscriber: Subscriber, domain: u32) -> Result<(), Reason> {
        // SAFETY: the handle is from `subscribe`.
        self.check("cuptiEnableDomain", unsafe { (self.0.enable_domain)(1, subscriber.0, domain) })
    }

    /// # Safety
    ///
    /// The context must be that of the call which is being reported.
    pub unsafe fn device_id(&self, context: Handle) -> Option<u32> {
        let mut id = 0;
        // SAFETY: the context is null or current on this thread.
        if unsafe { (self.0.device_id)(context, &mut id) } == 0 { Some(id) } else { None }
    }

    /// # Safety
    ///
    /// Both handles must be those of the call which is being reported.
    pub unsafe fn stream_id(&self, context: Handle, stream: Handle) -> Option<u32> {
        // A stream of its own may belong to another context than the current one.
        let context = if stream.addr() > abi::STREAM_PER_THREAD { null_mut() } else { context };
        let mut id = 0;
        // SAFETY: the driver is about to get the same handles from the program.
        if unsafe { (self.0.stream_id)(context, stream, 0, &mut id) } == 0 { Some(id) } else { None }
    }

    /// Sets CUPTI up to make activity records. This must come before any kind is enabled.
    pub fn prepare(
        &self,
        clock: extern "C" fn() -> u64,
        lend: LendBuffer,
        take: ReturnBuffer,
    ) -> Result<(), Reason> {
        // Times in the device's memory cannot be read after a fault, which would hide the kernel that caused it. Where
        // the host's memory may not be used, as with confidential computing, the call fails and that is all.
        // SAFETY: this attribute is one byte.
        unsafe { (self.0.set_attribute)(abi::TIMES_IN_HOST_MEMORY, &mut 1, &mut 1) };
        // SAFETY: the function stays mapped, since the recorder has pinned its library.
        self.check("cuptiActivityRegisterTimestampCallback", unsafe { (self.0.set_clock)(clock) })?;
        // SAFETY: so do these two.
        self.check("cuptiActivityRegisterCallbacks", unsafe { (self.0.set_buffers)(lend, take) })
    }

    pub fn set_kind(&self, kind: u32, is_on: bool) -> Result<(), Reason> {
        let function = if is_on { self.0.enable_kind } else { self.0.disable_kind };
        // SAFETY: both refuse a kind that they do not know.
        self.check(if is_on { "cuptiActivityEnable" } else { "cuptiActivityDisable" }, unsafe {
            function(kind)
        })
    }

    /// Has the buffers returned whose work has all ended, or all of them if it is forced.
    pub fn flush(&self, is_forced: bool) -> Result<(), Reason> {
        let flags = if is_forced { abi::FLUSH_FORCED } else { 0 };
        // SAFETY: it takes only flags.
        self.check("cuptiActivityFlushAll", unsafe { (self.0.flush)(flags) })
    }

    /// The record after `previous`, or the first if that is null. A record starts with its kind.
    ///
    /// # Safety
    ///
    /// The first `length` bytes of the buffer must be CUPTI's records and then zeros, and `previous` one of the records.
    pub unsafe fn next_record(
        &self,
        buffer: *mut u8,
        length: usize,
        previous: *const u32,
    ) -> Option<*const u32> {
        let mut record = previous;
        // SAFETY: it reads only those bytes.
        if unsafe { (self.0.next_record)(buffer, length, &mut record) } == 0 { Some(record) } else { None }
    }
}

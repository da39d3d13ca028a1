//! Where a command's times will be, and reading them from there without waiting.

use level_zero_sys::*;

use crate::clock::{DeviceCounter, Timestamps};
use crate::driver::{TimingError, ZeContext, ZeEvent, check};
use crate::event_cache::{EventCache, TimestampBuffer};

#[derive(Clone, Copy)]
pub(crate) enum TimeSource {
    /// The event that the program gave the command. `may_spin` says that it may be counter-based.
    ProgramEvent { event: ZeEvent, may_spin: bool },
    /// The event that the tracer gave the command.
    TracerEvent(ZeEvent),
    /// A buffer to which the device copies an event of the program's, before it overwrites that event.
    Snapshot { of: ZeEvent, buffer: TimestampBuffer },
    /// A buffer to which the device writes its clock at each end of a range.
    Range(TimestampBuffer),
}

/// The calls that the ledger makes to the driver. Its tests answer them with no driver.
///
/// Each requires that the event is alive.
pub(crate) trait EventCalls {
    unsafe fn status(&self, event: ZeEvent) -> ze_result_t;
    unsafe fn timestamps(&self, event: ZeEvent, times: &mut ze_kernel_timestamp_result_t) -> ze_result_t;
    /// The device must also be done with the event.
    unsafe fn reset(&self, event: ZeEvent) -> ze_result_t;
}

impl EventCalls for Loader {
    unsafe fn status(&self, event: ZeEvent) -> ze_result_t {
        // SAFETY: any live event may be asked, from any thread.
        unsafe { self.zeEventQueryStatus(event) }
    }

    unsafe fn timestamps(&self, event: ZeEvent, times: &mut ze_kernel_timestamp_result_t) -> ze_result_t {
        // SAFETY: the event is alive, and `times` has room for the answer.
        unsafe { self.zeEventQueryKernelTimestamp(event, times) }
    }

    unsafe fn reset(&self, event: ZeEvent) -> ze_result_t {
        // SAFETY: the event is alive, and no command is going to signal it.
        unsafe { self.zeEventHostReset(event) }
    }
}

impl TimeSource {
    /// The event that is signalled when the times are there.
    pub fn event(self) -> ZeEvent {
        match self {
            Self::ProgramEvent { event, .. } | Self::TracerEvent(event) => event,
            Self::Snapshot { buffer, .. } | Self::Range(buffer) => buffer.written,
        }
    }

    pub fn is_programs(self) -> bool {
        matches!(self, Self::ProgramEvent { .. })
    }

    pub fn counter(self) -> DeviceCounter {
        if let Self::Range(_) = self { DeviceCounter::Global } else { DeviceCounter::Kernel }
    }

    /// Gives back what came from the cache.
    pub fn return_to(self, cache: &mut EventCache, context: ZeContext) {
        match self {
            Self::ProgramEvent { .. } => {}
            Self::TracerEvent(event) => cache.return_event(context, event),
            Self::Snapshot { buffer, .. } | Self::Range(buffer) => cache.return_buffer(context, buffer),
        }
    }

    /// The times in ticks, or `None` if they are not there yet.
    ///
    /// # Safety
    ///
    /// The event and its context must be alive.
    pub unsafe fn read(self, driver: &dyn EventCalls) -> Result<Option<Timestamps>, TimingError> {
        let event = self.event();
        // The status comes first, since more drivers spin in the query of timestamps.
        // SAFETY: the event is alive.
        let status = unsafe { driver.status(event) };
        if status == ZE_RESULT_NOT_READY {
            return Ok(None);
        }
        check("zeEventQueryStatus", status)?;
        if let Self::Snapshot { buffer, .. } | Self::Range(buffer) = self {
            // SAFETY: the memory lives as long as the context, and the event says that the device has written it.
            let [start, end, ..] = unsafe { buffer.memory.read_volatile() };
            return Ok(Some(Timestamps { start, end }));
        }
        let mut times = ze_kernel_timestamp_result_t::default();
        // SAFETY: the event is alive, and only one that holds timestamps is chosen as a source.
        let result = unsafe { driver.timestamps(event, &mut times) };
        if result == ZE_RESULT_NOT_READY {
            return Ok(None);
        }
        check("zeEventQueryKernelTimestamp", result)?;
        Ok(Some(Timestamps { start: times.global.kernelStart, end: times.global.kernelEnd }))
    }
}

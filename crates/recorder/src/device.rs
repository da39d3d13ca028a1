//! Work on a GPU, in the [typed model](rangemark_format::device) that is the same for every vendor.
//!
//! A tracer calls [`submit`] on the thread that launches the work, which writes it at once. Later, and from any thread,
//! it calls [`complete`] with the times on the device, or [`lose`] if they will never come.
//!
//! A runtime that tells what ran only afterwards, and may run many kernels for one launch, has [`launch`] and [`ran`]
//! in their place. Those are inline, so that only a program with such a tracer compiles them.

use rangemark_format::argument::{Time, key};
pub use rangemark_format::device::{DeviceCopy, DeviceEntry, Dim3, Launch, QueueEntry};
use rangemark_format::{Count, Kind, block};
pub use rangemark_format::{Memory, Vendor};

use crate::clock::TickSource;
use crate::events::{self, Arg, Key, Token, Value};
use crate::name_table::{Name, NameSpec};
use crate::names::intern;
use crate::recording::count;

/// A device that records can refer to. It is an entry of the name table, so it lives for good, and is written to the
/// file before its first use, also in a forked child.
#[derive(Clone, Copy, Debug)]
pub struct DeviceHandle(&'static Name);

/// The same for a queue.
#[derive(Clone, Copy, Debug)]
pub struct QueueHandle(&'static Name);

/// What is submitted to a device.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant, reason = "it is passed by reference, and there is no heap")]
pub enum DeviceWork {
    /// One launch of a kernel.
    Kernel(Launch),
    /// A copy or a fill.
    Copy(DeviceCopy),
    /// A range that the program marked on the device's timeline.
    Range,
}

/// Where work runs. Each part may be given to [`submit`] or to [`complete`], whichever knows it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// From [`device`].
    pub device: Option<DeviceHandle>,
    /// From [`queue`].
    pub queue: Option<QueueHandle>,
    /// The runtime's id of the stream to which the program submitted the work.
    pub stream: Option<u64>,
}

/// The handle of a device. Equal entries give the same handle, at the cost of one lookup in the name table.
pub fn device(entry: &DeviceEntry<'_>) -> DeviceHandle {
    DeviceHandle(intern(&NameSpec::definition(block::DEVICE), entry.encode().as_bytes()))
}

/// The handle of a queue. Equal entries give the same handle, at the cost of one lookup in the name table.
pub fn queue(entry: &QueueEntry<'_>) -> QueueHandle {
    QueueHandle(intern(&NameSpec::definition(block::QUEUE), entry.encode().as_bytes()))
}

/// Records that work was submitted, inside the innermost range open on this thread. `None` if it is filtered, paused
/// or lost, and then there is nothing to complete.
pub fn submit(name: &'static Name, work: &DeviceWork, placement: Placement) -> Option<Key> {
    match work {
        DeviceWork::Kernel(launch) => {
            open(Kind::Kernel, name, &[Arg::layout(key::LAUNCH, launch.encode().as_bytes())], placement)
        }
        DeviceWork::Copy(copy) => {
            open(Kind::Copy, name, &[Arg::layout(key::COPY, copy.encode().as_bytes())], placement)
        }
        DeviceWork::Range => open(Kind::DeviceRange, name, &[], placement),
    }
}

fn open(kind: Kind, name: &'static Name, layout: &[Arg<'_>], placement: Placement) -> Option<Key> {
    events::open(kind, name, None, WorkFields::new(layout, placement).as_slice())
}

/// Records when submitted work ran on its device.
pub fn complete(key: Key, start: Time, end: Time, placement: Placement) {
    events::close(key, WorkFields::new(&[Arg::start(start), Arg::end(end)], placement).as_slice());
}

/// What is known of a launch as it is made, besides its name. Making this takes longer than the launch's record, so a
/// tracer keeps it for the next launch that is alike. It is good in the process that made it.
#[derive(Clone, Copy, Debug)]
pub struct LaunchFields {
    placement: Placement,
    parts: u32,
    caller: Option<u32>,
    shared: Option<&'static Name>,
}

impl LaunchFields {
    /// `parts` is how many kernels and copies it makes. `caller` is the kernel's id of another thread, on whose behalf
    /// it seems to be made.
    #[inline]
    pub fn new(placement: Placement, parts: u32, caller: Option<u32>) -> Self {
        let unshared = Self { placement, parts, caller, shared: None };
        Self { shared: events::share(unshared.spelt_out().as_slice()), ..unshared }
    }

    #[inline]
    fn spelt_out(&self) -> WorkFields<'static> {
        let mut fields = WorkFields::new(&[], self.placement);
        if self.parts != 1 {
            fields.push(Arg::field(key::PARTS, Value::Uint(self.parts.into())));
        }
        if let Some(caller) = self.caller {
            fields.push(Arg::field(key::CALLER, Value::Uint(caller.into())));
        }
        fields
    }
}

/// A kernel or copy that has run.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub name: &'static Name,
    pub work: DeviceWork,
    pub placement: Placement,
    /// Both are in the ticks of [`now`].
    pub start: u64,
    pub end: u64,
}

/// The time in this process's ticks.
#[inline]
pub fn now() -> u64 {
    TickSource::chosen().now()
}

/// Records a launch, as [`submit`] does. The name and kind hold for as long as it has no times. Parts of it that never
/// get to [`ran`] count as lost.
#[inline]
pub fn launch(name: &'static Name, kind: Kind, fields: &LaunchFields) -> Option<Key> {
    match fields.shared {
        Some(shared) => events::open(kind, name, None, &[Arg::field(key::SHARED, Value::Name(shared))]),
        None => events::open(kind, name, None, fields.spelt_out().as_slice()),
    }
}

/// Records a part of a launch, or of none. The last part closes the launch.
///
/// False if it could not be written. Its launch must then stay open, for a reader to count what is missing.
#[inline]
pub fn ran(launch: Option<Key>, part: &Part, is_last: bool) -> bool {
    if !part.name.is_wanted() {
        if let (Some(key), true) = (launch, is_last) {
            events::cancel(key);
        }
        return true;
    }
    let write = |kind: Kind, layout: &[Arg<'_>]| {
        let mut fields = WorkFields::new(layout, part.placement);
        fields.push(Arg::kind(kind));
        fields.push(Arg::field(key::NAME, Value::Name(part.name)));
        events::ran(launch, is_last, part.name, part.start..part.end, fields.as_slice())
    };
    match &part.work {
        DeviceWork::Kernel(launch) => {
            write(Kind::Kernel, &[Arg::layout(key::LAUNCH, launch.encode().as_bytes())])
        }
        DeviceWork::Copy(copy) => write(Kind::Copy, &[Arg::layout(key::COPY, copy.encode().as_bytes())]),
        DeviceWork::Range => write(Kind::DeviceRange, &[]),
    }
}

/// Withdraws submitted work whose times will never come, and counts it as lost.
pub fn lose(key: Key) {
    events::cancel(key);
    count(Count::LostDeviceTime);
}

/// Ends the range of a call to a GPU runtime that failed. `result` is what it returned, as a number or a
/// [label](crate::label).
pub fn end_failed(call: Token, result: Value<'_>) {
    events::end_with(call, &[Arg::field(key::RESULT, result)]);
}

/// The fields of one record: those of a [`Placement`], and up to three others.
struct WorkFields<'a> {
    fields: [Arg<'a>; 6],
    count: usize,
}

impl<'a> WorkFields<'a> {
    fn new(own: &[Arg<'a>], placement: Placement) -> Self {
        let unused = Arg::field(key::STREAM, Value::Uint(0));
        let mut list = Self { fields: [unused; 6], count: 0 };
        for field in own {
            list.push(*field);
        }
        if let Some(DeviceHandle(device)) = placement.device {
            list.push(Arg::field(key::DEVICE, Value::Name(device)));
        }
        if let Some(QueueHandle(queue)) = placement.queue {
            list.push(Arg::field(key::QUEUE, Value::Name(queue)));
        }
        if let Some(stream) = placement.stream {
            list.push(Arg::field(key::STREAM, Value::Uint(stream)));
        }
        list
    }

    fn push(&mut self, field: Arg<'a>) {
        self.fields[self.count] = field;
        self.count += 1;
    }

    fn as_slice(&self) -> &[Arg<'a>] {
        &self.fields[..self.count]
    }
}

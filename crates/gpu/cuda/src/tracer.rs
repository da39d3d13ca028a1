//! What happens in the program's calls: each becomes a range, and one that launches work writes the launch.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, Once};

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::device;
use rangemark_recorder::text::Lossy;
use rangemark_recorder::{self as recorder, Kind, Name, OnceWarning, Source, Token, Value};

use crate::abi::{self, CallData, handle_at};
use crate::calls::{self, Call, CallRole, CallTable, LaunchKind, StreamPlace};
use crate::cupti::Cupti;
use crate::driver::Driver;
use crate::flush::Flusher;
use crate::graphs::GraphSizes;
use crate::ledger::{self, Expected};
use crate::library::Reason;
use crate::options::Options;
use crate::{autograd, devices, kernels};

/// In the word that CUPTI keeps for a call, above the token of its range: the call is in the ledger.
const HAS_LAUNCHED: u64 = 1 << 32;

pub(crate) struct Tracer {
    pub flusher: Flusher,
    pub calls: CallTable,
    pub options: Options,
    driver: Driver,
    graph_sizes: GraphSizes,
    first_launch: Once,
    /// Until a stream has been captured, no launch needs to ask whether its own is.
    may_be_capturing: AtomicBool,
    /// Whether CUPTI is making activity records. It changes under `switching`.
    is_timing: AtomicBool,
    switching: Mutex<()>,
}

impl Tracer {
    /// `None` if there is no memory.
    pub fn new(driver: Driver, cupti: Cupti) -> Option<Self> {
        let domain = recorder::domain(Source::Cuda, b"cuda");
        Some(Self {
            calls: CallTable::new(&cupti, domain)?,
            flusher: Flusher::new(cupti, domain),
            options: Options::from_env(),
            driver,
            graph_sizes: GraphSizes::default(),
            first_launch: Once::new(),
            may_be_capturing: AtomicBool::new(false),
            is_timing: AtomicBool::new(false),
            switching: Mutex::new(()),
        })
    }

    /// Work that has been launched gets its times whatever comes after. With timing off, a launch costs what it does
    /// untraced.
    pub fn set_timing(&self, is_on: bool) -> Result<(), Reason> {
        let _switching = self.switching.lock();
        if self.is_timing.load(Relaxed) == is_on {
            return Ok(());
        }
        let result =
            self.options.kinds().iter().try_for_each(|&kind| self.flusher.cupti.set_kind(kind, is_on));
        // Relaxed is enough: a launch that sees this goes on through CUPTI's own locks.
        self.is_timing.store(is_on, Relaxed);
        result
    }

    /// # Safety
    ///
    /// The arguments must be those that CUPTI has just passed.
    pub unsafe fn on_call(&'static self, api: u32, id: u32, data: &CallData) {
        let call = if api == abi::DRIVER_API { self.calls.get(id) } else { None };
        // SAFETY: CUPTI keeps this word for us from the call's entry to its exit.
        let Some(own_word) = (unsafe { data.own_word.as_mut() }) else { return };
        if data.site == abi::CALL_ENTER {
            // SAFETY: the data is CUPTI's, and describes this call.
            *own_word = unsafe { self.on_enter(call, data) };
            return;
        }
        // Some of the runtime's functions return no status, and their errors come from the driver's anyway.
        let result = if api == abi::DRIVER_API {
            // SAFETY: each of the driver's calls returns a `CUresult`, and this one has.
            unsafe { data.returned.as_ref() }.map_or(0, |result| *result)
        } else {
            0
        };
        self.end_range(*own_word, result);
        if *own_word & HAS_LAUNCHED != 0 {
            ledger::note_return(data.correlation, result != 0);
        }
        if let (Some(call), 0) = (call, result) {
            // SAFETY: the data is CUPTI's, and describes this call.
            unsafe { self.on_success(call, data) };
        }
    }

    /// Gives the word to keep until the exit.
    ///
    /// # Safety
    ///
    /// The data must be CUPTI's, and describe the entry of this call.
    unsafe fn on_enter(&'static self, call: Option<&Call>, data: &CallData) -> u64 {
        let Some(call) = call else {
            // SAFETY: the name is a constant of CUPTI's.
            let name = unsafe { c_text(data.function_name) }.unwrap_or_default();
            return begin_range(calls::call_name(name, self.flusher.domain));
        };
        match call.role {
            // SAFETY: the data describes this call, and the place is that of its role.
            CallRole::Launch(kind, place) => return unsafe { self.on_launch(call, kind, place, data) },
            CallRole::BeginCapture => self.may_be_capturing.store(true, Relaxed),
            CallRole::DestroyStream => devices::note_destroyed_stream(),
            // SAFETY: the parameters of a call with this role start with the executable graph.
            CallRole::ForgetGraph => self.graph_sizes.forget(unsafe { handle_at(data.parameters, 0) }),
            CallRole::Resume => recorder::resume(),
            CallRole::Pause => recorder::pause(),
            CallRole::Wait | CallRole::MakeGraph | CallRole::Other => {}
        }
        begin_range(call.name)
    }

    /// # Safety
    ///
    /// The data must be CUPTI's, and describe the entry of this call, whose role has this kind and place.
    unsafe fn on_launch(
        &'static self,
        call: &Call,
        kind: LaunchKind,
        place: StreamPlace,
        data: &CallData,
    ) -> u64 {
        // A pause may come from another recorder or another process, so each launch looks.
        let is_recording = recorder::is_recording();
        let is_timing = self.is_timing.load(Relaxed);
        if !is_recording && !is_timing {
            return 0;
        }
        self.first_launch.call_once(|| {
            devices::describe_all(&self.driver);
            self.flusher.start_thread();
        });
        let word = begin_range(call.name);
        // SAFETY: the parameters are this call's.
        let stream = unsafe { call.stream(place, data.parameters) };
        // SAFETY: the program is passing this stream to the driver.
        if self.may_be_capturing.load(Relaxed) && unsafe { self.driver.is_capturing(stream) } {
            return word;
        }
        if is_recording != is_timing {
            static CANNOT_SWITCH: OnceWarning = OnceWarning::new();
            if let Err(error) = self.set_timing(is_recording) {
                CANNOT_SWITCH.warn(format_args!("cannot pause or resume CUPTI: {}", Lossy(error.as_bytes())));
            }
        }

        // SAFETY: the data describes a launch of this kind.
        let (name, expected) = unsafe { self.what_will_run(kind, data) };
        let parts = match expected {
            _ if !is_recording || !name.is_wanted() => return word,
            Expected::Exactly(0) => return word,
            Expected::Exactly(parts) => parts,
            Expected::UsuallyOne | Expected::Unknown => 1,
        };
        let is_kernel = matches!(kind, LaunchKind::Kernel | LaunchKind::Graph);
        let caller = autograd::caller_of_launch(is_kernel);
        // SAFETY: the call is the one being reported, and the stream its own.
        let fields = unsafe { devices::launch_fields(&self.flusher.cupti, data, stream, parts, caller) };
        let kind = if is_kernel { Kind::Kernel } else { Kind::Copy };
        ledger::add(data.correlation, device::launch(name, kind, &fields), expected);
        word | HAS_LAUNCHED
    }

    /// What to call a launch until it has run, and how many records it makes.
    ///
    /// # Safety
    ///
    /// The data must be CUPTI's, and describe the entry of a launch of this kind.
    unsafe fn what_will_run(&self, kind: LaunchKind, data: &CallData) -> (&'static Name, Expected) {
        // These are domains, which no filter leaves out. It is asked when the real names are known.
        let placeholder = |text: &[u8]| recorder::domain(Source::Cuda, text);
        match kind {
            LaunchKind::Kernel => {
                // SAFETY: for a kernel's launch, CUPTI gives its name or null.
                let symbol = unsafe { c_text(data.kernel_name) };
                (kernels::name(symbol, self.flusher.domain), Expected::Exactly(1))
            }
            LaunchKind::Graph if self.options.has_whole_graphs => {
                (placeholder(b"graph"), Expected::Exactly(1))
            }
            LaunchKind::Graph => {
                // SAFETY: the parameters of a graph's launch start with the executable graph.
                let size = self.graph_sizes.get(unsafe { handle_at(data.parameters, 0) });
                (placeholder(b"graph"), size.map_or(Expected::Unknown, Expected::Exactly))
            }
            LaunchKind::Copy => (placeholder(b"Memcpy"), Expected::UsuallyOne),
            LaunchKind::Fill => (placeholder(b"Memset"), Expected::UsuallyOne),
        }
    }

    fn end_range(&self, word: u64, result: u32) {
        let Some(token) = NonZeroU32::new(word as u32).map(Token) else { return };
        if result == 0 || result == abi::NOT_READY {
            recorder::end(token);
            return;
        }
        match self.driver.error_name(result) {
            Some(name) => device::end_failed(token, Value::Name(recorder::label(name))),
            None => device::end_failed(token, Value::Uint(result.into())),
        }
    }

    /// # Safety
    ///
    /// The data must be CUPTI's, and describe the exit of this call.
    unsafe fn on_success(&self, call: &Call, data: &CallData) {
        if call.waits() {
            self.flusher.after_wait();
        }
        if call.role == CallRole::MakeGraph {
            // SAFETY: the parameters of a call with this role start with a place for the executable graph.
            let place = unsafe { handle_at(data.parameters, 0) };
            // SAFETY: the call has succeeded, so it has written the handle there.
            let executable = unsafe { handle_at(place, 0) };
            // SAFETY: the graph comes next.
            let graph = unsafe { handle_at(data.parameters, size_of_val(&place)) };
            // SAFETY: this thread has just made the one from the other.
            unsafe { self.graph_sizes.add(&self.driver, executable, graph) };
        }
    }
}

/// Gives the range's token, or 0.
fn begin_range(name: &'static Name) -> u64 {
    recorder::begin(name).map_or(0, |token| token.0.get().into())
}

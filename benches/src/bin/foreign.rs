//! A program that knows only ITT, roctx or NVTX. `INTEL_LIBITTNOTIFY64` names the library for all three.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libloading::Library;
use rangemark_benches::{Job, Names};

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;

/// As ITT's C macros do it, with handles made beforehand.
fn itt(job: &Job) {
    use ittapi_sys::*;
    let none = __itt_id { d1: 0, d2: 0, d3: 0 };
    // SAFETY: the slots are filled, and get the handles that ITT made.
    unsafe {
        let domain = AtomicPtr::new(__itt_domain_create_ptr__3_0.unwrap()(c"bench".as_ptr()));
        let name = AtomicPtr::new(__itt_string_handle_create_ptr__3_0.unwrap()(c"step".as_ptr()));
        job.time(|_| {
            __itt_task_begin_ptr__3_0.unwrap()(domain.load(Relaxed), none, none, name.load(Relaxed));
            __itt_task_end_ptr__3_0.unwrap()(domain.load(Relaxed));
        });
    }
}

/// Plays NVTX's part of the injection, and gives what the tool put into the slots for push and pop.
unsafe fn nvtx(tool: &Library) -> (Push, Pop) {
    static SLOTS: [AtomicPtr<c_void>; 17] = [const { AtomicPtr::new(null_mut()) }; 17];
    type Table = *const &'static AtomicPtr<c_void>;
    #[repr(C)]
    struct Callbacks(usize, extern "C" fn(c_int, &mut Table, &mut c_uint) -> c_int);
    extern "C" fn module_table(module: c_int, table: &mut Table, size: &mut c_uint) -> c_int {
        (*table, *size) = (SLOTS.iter().collect::<Vec<_>>().leak().as_ptr(), 16);
        (module == 1).into()
    }
    extern "C" fn export_table(_: u32) -> &'static Callbacks {
        &Callbacks(size_of::<Callbacks>(), module_table)
    }
    // SAFETY: the entry point takes that function, and slots 9 and 11 are of these types.
    unsafe {
        let start = tool.get::<extern "C" fn(extern "C" fn(u32) -> &'static Callbacks) -> c_int>(
            b"InitializeInjectionNvtx2",
        );
        assert_ne!(start.unwrap()(export_table), 0);
        (
            std::mem::transmute::<*mut c_void, Push>(SLOTS[9].load(Relaxed)),
            std::mem::transmute::<*mut c_void, Pop>(SLOTS[11].load(Relaxed)),
        )
    }
}

fn with_text(job: &Job) {
    // SAFETY: the library is the collector, whose functions have these types, and the text is a C string.
    unsafe {
        let tool = Library::new(std::env::var_os("INTEL_LIBITTNOTIFY64").unwrap()).unwrap();
        let roctx =
            || (*tool.get::<Push>(b"roctxRangePushA").unwrap(), *tool.get::<Pop>(b"roctxRangePop").unwrap());
        let (push, pop) = if job.case == "nvtx" { nvtx(&tool) } else { roctx() };
        if job.case == "roctx, new names" {
            let names = Names::new(job.pairs);
            return job.time(|index| {
                push(names.get(index).as_ptr().cast());
                pop();
            });
        }
        job.time(|_| {
            push(black_box(c"step".as_ptr()));
            pop();
        });
    }
}

fn main() {
    let job = Job::from_arguments();
    match job.case.as_str() {
        "itt" => itt(&job),
        "ittapi" => {
            let domain = ittapi::Domain::new("bench");
            job.time(|_| drop(ittapi::Task::begin(&domain, "step")));
        }
        "ittapi, new names" => {
            let (domain, names) = (ittapi::Domain::new("bench"), Names::new(job.pairs));
            job.time(|index| drop(ittapi::Task::begin(&domain, names.get(index))));
        }
        "distinct names" => {
            let domain = ittapi::Domain::new("bench");
            job.time(|index| drop(ittapi::Task::begin(&domain, format!("request number {index}").as_str())));
        }
        _ => with_text(&job),
    }
}

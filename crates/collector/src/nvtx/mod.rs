//! NVTX. Each binary that uses it has its own tables of function pointers, and asks the collector to fill them.
#![allow(unsafe_code)]

mod attributes;
mod calls;
mod counters;
mod extension;
mod handles;
mod layout;
mod number;
mod payload;
mod schema;

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null;
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark_recorder::guard;

/// Gives a module's array of pointers to function pointers, and its highest index.
type GetModuleTable = unsafe extern "C" fn(
    module: c_int,
    table: *mut *const *const AtomicPtr<c_void>,
    size: *mut c_uint,
) -> c_int;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
pub struct Callbacks {
    size: usize,
    get_module_table: Option<GetModuleTable>,
}

const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const CORE2: c_int = 5;

/// Fills the tables of one copy of NVTX. Zero tells it that there is no tool.
///
/// # Safety
/// `get_export_table` must be that copy's function.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(
    get_export_table: Option<unsafe extern "C" fn(u32) -> *const Callbacks>,
) -> c_int {
    macro_rules! slots {
        ($($index:literal $function:ident)*) => { [$(($index, calls::$function as *mut c_void)),*] };
    }
    guard(|| {
        let core = slots!(1 mark_ex 2 mark_narrow 3 mark_wide 4 start_ex 5 start_narrow 6 start_wide 7 end
        8 push_ex 9 push_narrow 10 push_wide 11 pop 12 name_category_narrow 13 name_category_wide
        14 name_thread_narrow 15 name_thread_wide);
        let core2 = slots!(1 domain_mark 2 domain_start 3 domain_end 4 domain_push 5 domain_pop
        8 domain_name_category_narrow 9 domain_name_category_wide 10 register_narrow 11 register_wide
        12 create_domain_narrow 13 create_domain_wide);
        // SAFETY: the protocol of NVTX 3: the table says how large it is, and a module's array has the
        // entries up to `size`, each null or the place of a function pointer.
        unsafe {
            let callbacks = get_export_table.map_or(null(), |get| get(CALLBACKS));
            if callbacks.is_null() || (*callbacks).size < size_of::<Callbacks>() || !crate::session::start() {
                return 0;
            }
            let Some(get_module_table) = (*callbacks).get_module_table else { return 0 };
            for (module, functions) in [(CORE, &core[..]), (CORE2, &core2[..])] {
                let (mut table, mut size) = (null(), 0);
                if get_module_table(module, &mut table, &mut size) != 0 && !table.is_null() {
                    for &(index, function) in functions.iter().filter(|slot| slot.0 <= size as usize) {
                        table
                            .add(index)
                            .read()
                            .as_ref()
                            .inspect(|slot| slot.store(function, Ordering::Release));
                    }
                }
            }
        }
        1
    })
}

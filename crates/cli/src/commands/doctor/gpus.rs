//! Level Zero's loader and drivers, and AMD's profiling SDK.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::ptr::null_mut;

use level_zero_sys::*;

use super::Findings;
use crate::launch::rocm;

/// Makes a call. If it fails, reports it with its code and returns `None` from the caller.
macro_rules! call {
    ($findings:ident, $ze:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: each handle has just come from the driver, and each pointer has room for what is asked.
        let result = unsafe { $ze.$function($($argument),*) };
        if result != ZE_RESULT_SUCCESS {
            $findings.problem(failure(stringify!($function), result));
            return None;
        }
    };
}

fn failure(function: &str, result: ze_result_t) -> String {
    format!("{function} failed with {:#x} ({})", result.0, result.name().unwrap_or("unknown"))
}

fn text(array: &[c_char]) -> String {
    let bytes: Vec<u8> = array.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

/// The files of the Level Zero libraries in this process, whose names end with their versions.
fn mapped_libraries() -> BTreeSet<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.lines()
        .filter_map(|line| Some(&line[line.find('/')?..]))
        .filter(|path| path.contains("/libze_"))
        .map(Into::into)
        .collect()
}

pub fn check_level_zero(findings: &mut Findings) {
    let chosen = std::env::var_os("ZE_ENABLE_ALT_DRIVERS");
    // Most machines have no Intel GPU, which is a problem only for someone who asks for one.
    let wanted = chosen.is_some() || crate::launch::inherited_settings().modes.level_zero;
    let absent = if wanted { Findings::problem } else { Findings::note };
    let ze = match Loader::open() {
        Ok(ze) => ze,
        Err(error) => return absent(findings, format!("no loader: {error}")),
    };
    let before = mapped_libraries();
    before.iter().for_each(|path| findings.note(format_args!("loader: {path}")));
    chosen.inspect(|drivers| {
        findings.note(format_args!("ZE_ENABLE_ALT_DRIVERS={}", drivers.to_string_lossy()))
    });

    findings.note("starting the drivers with zeInit");
    // SAFETY: zero is a valid set of flags. After a failure an old loader crashes on any other call.
    match unsafe { ze.zeInit(0) } {
        ZE_RESULT_SUCCESS => {}
        result @ ZE_RESULT_ERROR_UNINITIALIZED => {
            return absent(
                findings,
                format!("{}: no driver found a device that it can use", failure("zeInit", result)),
            );
        }
        result => return findings.problem(failure("zeInit", result)),
    }
    let loaded = mapped_libraries();
    loaded.difference(&before).for_each(|path| findings.note(format_args!("loaded: {path}")));
    check_loader(&ze, findings);
    check_drivers(&ze, findings);
}

fn check_loader(ze: &Loader, findings: &mut Findings) -> Option<()> {
    let mut count = 0;
    call!(findings, ze.zelLoaderGetVersions(&mut count, null_mut()));
    let mut components = vec![zel_component_version_t::default(); count];
    call!(findings, ze.zelLoaderGetVersions(&mut count, components.as_mut_ptr()));
    for component in &components {
        let zel_version_t { major, minor, patch } = component.component_lib_version;
        findings.note(format_args!("{} {major}.{minor}.{patch}", text(&component.component_name)));
    }
    // SAFETY: the library only defines functions. It is never unloaded.
    if let Err(error) = unsafe { libloading::Library::new("libze_tracing_layer.so.1") }.map(std::mem::forget)
    {
        if !components.iter().any(|component| text(&component.component_name).contains("tracing")) {
            findings.problem(format_args!("nothing can be traced without the tracing layer: {error}"));
        }
    }
    if !ze.has("zelEnableTracingLayer") {
        findings.note("with this loader, RANGEMARK=l0 also needs ZE_ENABLE_TRACING_LAYER=1");
    }
    Some(())
}

fn check_drivers(ze: &Loader, findings: &mut Findings) -> Option<()> {
    let mut count = 0;
    call!(findings, ze.zeDriverGet(&mut count, null_mut()));
    let mut drivers = vec![Default::default(); count as usize];
    call!(findings, ze.zeDriverGet(&mut count, drivers.as_mut_ptr()));
    for (number, &driver) in drivers.iter().take(count as usize).enumerate() {
        check_driver(ze, number, driver, findings);
    }
    Some(())
}

fn check_driver(
    ze: &Loader,
    number: usize,
    driver: ze_driver_handle_t,
    findings: &mut Findings,
) -> Option<()> {
    let (mut properties, mut api, mut count) = (ze_driver_properties_t::default(), 0, 0);
    call!(findings, ze.zeDriverGetProperties(driver, &mut properties));
    call!(findings, ze.zeDriverGetApiVersion(driver, &mut api));
    findings.note(format_args!(
        "driver {number}: version {:#x}, API {}.{}",
        properties.driverVersion,
        api >> 16,
        api & 0xffff
    ));
    call!(findings, ze.zeDeviceGet(driver, &mut count, null_mut()));
    let mut devices = vec![Default::default(); count as usize];
    call!(findings, ze.zeDeviceGet(driver, &mut count, devices.as_mut_ptr()));
    for &device in devices.iter().take(count as usize) {
        check_device(ze, device, findings);
    }
    Some(())
}

fn check_device(ze: &Loader, device: ze_device_handle_t, findings: &mut Findings) -> Option<()> {
    let mut properties =
        ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, ..Default::default() };
    call!(findings, ze.zeDeviceGetProperties(device, &mut properties));
    let (name, hz, bits) =
        (text(&properties.name), properties.timerResolution, properties.kernelTimestampValidBits);
    let period = f64::from(bits).exp2() / hz as f64;
    findings.note(format_args!("  {name}: {hz} ticks a second, kernel times wrap every {period:.0} s"));
    call!(findings, ze.zeDeviceGetGlobalTimestamps(device, &mut 0, &mut 0));
    Some(())
}

pub fn check_hip(findings: &mut Findings) {
    match rocm::find_sdk() {
        Some(path) => findings.note(format_args!("`record --hip` would use {}", path.display())),
        None => findings.note(rocm::NO_SDK),
    }
}

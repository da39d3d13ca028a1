//! Level Zero's loader, drivers and devices.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::ptr::null_mut;

use anyhow::{Result, bail};
use level_zero_sys::*;

use crate::commands::doctor::checklist::Checklist;
use crate::launch::options::inherited_settings;

pub fn check(checklist: &mut Checklist) {
    let chosen_drivers = std::env::var_os("ZE_ENABLE_ALT_DRIVERS");
    // Most machines have no Intel GPU, which is a problem only for someone who asks for one.
    let is_wanted = chosen_drivers.is_some() || inherited_settings().modes.level_zero;
    let report_absence = if is_wanted { Checklist::problem } else { Checklist::note };
    let ze = match Loader::open() {
        Ok(ze) => ze,
        Err(error) => return report_absence(checklist, format!("no loader: {error}")),
    };
    let loaders = mapped_libraries();
    for path in &loaders {
        checklist.note(format_args!("loader: {path}"));
    }
    if let Some(drivers) = chosen_drivers {
        checklist.note(format_args!("ZE_ENABLE_ALT_DRIVERS={}", drivers.to_string_lossy()));
    }

    checklist.note("starting the drivers with zeInit");
    // SAFETY: zero is a valid set of flags. After a failure an old loader crashes on any other call, so none is made.
    let result = unsafe { ze.zeInit(0) };
    match succeeded("zeInit", result) {
        Ok(()) => {}
        Err(error) if result == ZE_RESULT_ERROR_UNINITIALIZED => {
            return report_absence(checklist, format!("{error}: no driver found a device that it can use"));
        }
        Err(error) => return checklist.problem(error),
    }
    for path in mapped_libraries().difference(&loaders) {
        checklist.note(format_args!("loaded: {path}"));
    }
    if let Err(error) = check_loader(&ze, checklist) {
        checklist.problem(error);
    }
    if let Err(error) = check_drivers(&ze, checklist) {
        checklist.problem(error);
    }
}

fn check_loader(ze: &Loader, checklist: &mut Checklist) -> Result<()> {
    let mut count = 0;
    // SAFETY: with no array, it writes only the count.
    succeeded("zelLoaderGetVersions", unsafe { ze.zelLoaderGetVersions(&mut count, null_mut()) })?;
    let mut components = vec![zel_component_version_t::default(); count];
    // SAFETY: the array has room for `count` components.
    succeeded("zelLoaderGetVersions", unsafe {
        ze.zelLoaderGetVersions(&mut count, components.as_mut_ptr())
    })?;
    let mut has_tracing_layer = false;
    for component in &components {
        let name = text(&component.component_name);
        let zel_version_t { major, minor, patch } = component.component_lib_version;
        checklist.note(format_args!("{name} {major}.{minor}.{patch}"));
        has_tracing_layer |= name.contains("tracing");
    }
    // SAFETY: the library only defines functions, and is never unloaded.
    match unsafe { libloading::Library::new("libze_tracing_layer.so.1") } {
        Ok(library) => std::mem::forget(library),
        Err(_) if has_tracing_layer => {}
        Err(error) => {
            checklist.problem(format_args!("nothing can be traced without the tracing layer: {error}"))
        }
    }
    if !ze.has("zelEnableTracingLayer") {
        checklist.note("with this loader, RANGEMARK=l0 also needs ZE_ENABLE_TRACING_LAYER=1");
    }
    Ok(())
}

fn check_drivers(ze: &Loader, checklist: &mut Checklist) -> Result<()> {
    let mut count = 0;
    // SAFETY: with no array, it writes only the count.
    succeeded("zeDriverGet", unsafe { ze.zeDriverGet(&mut count, null_mut()) })?;
    let mut drivers = vec![Default::default(); count as usize];
    // SAFETY: the array has room for `count` handles.
    succeeded("zeDriverGet", unsafe { ze.zeDriverGet(&mut count, drivers.as_mut_ptr()) })?;
    drivers.truncate(count as usize);
    for (number, &driver) in drivers.iter().enumerate() {
        if let Err(error) = check_driver(ze, number, driver, checklist) {
            checklist.problem(error);
        }
    }
    Ok(())
}

fn check_driver(
    ze: &Loader,
    number: usize,
    driver: ze_driver_handle_t,
    checklist: &mut Checklist,
) -> Result<()> {
    let mut properties = ze_driver_properties_t::default();
    // SAFETY: the handle came from `zeDriverGet`, and the structure has no extension chained to it.
    succeeded("zeDriverGetProperties", unsafe { ze.zeDriverGetProperties(driver, &mut properties) })?;
    let mut api = 0;
    // SAFETY: the handle came from `zeDriverGet`, and the call writes one version.
    succeeded("zeDriverGetApiVersion", unsafe { ze.zeDriverGetApiVersion(driver, &mut api) })?;
    let version = properties.driverVersion;
    checklist.note(format_args!("driver {number}: version {version:#x}, API {}.{}", api >> 16, api & 0xffff));

    let mut count = 0;
    // SAFETY: the handle came from `zeDriverGet`. With no array, the call writes only the count.
    succeeded("zeDeviceGet", unsafe { ze.zeDeviceGet(driver, &mut count, null_mut()) })?;
    let mut devices = vec![Default::default(); count as usize];
    // SAFETY: the handle came from `zeDriverGet`, and the array has room for `count` devices.
    succeeded("zeDeviceGet", unsafe { ze.zeDeviceGet(driver, &mut count, devices.as_mut_ptr()) })?;
    devices.truncate(count as usize);
    for device in devices {
        if let Err(error) = check_device(ze, device, checklist) {
            checklist.problem(error);
        }
    }
    Ok(())
}

fn check_device(ze: &Loader, device: ze_device_handle_t, checklist: &mut Checklist) -> Result<()> {
    let mut properties =
        ze_device_properties_t { stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2, ..Default::default() };
    // SAFETY: the handle came from `zeDeviceGet`, and the structure has no extension chained to it.
    succeeded("zeDeviceGetProperties", unsafe { ze.zeDeviceGetProperties(device, &mut properties) })?;
    let name = text(&properties.name);
    let hz = properties.timerResolution;
    let period = f64::from(properties.kernelTimestampValidBits).exp2() / hz as f64;
    checklist.note(format_args!("  {name}: {hz} ticks a second, kernel times wrap every {period:.0} s"));
    // SAFETY: the handle came from `zeDeviceGet`, and the call writes one timestamp through each pointer.
    succeeded("zeDeviceGetGlobalTimestamps", unsafe {
        ze.zeDeviceGetGlobalTimestamps(device, &mut 0, &mut 0)
    })
}

fn succeeded(function: &str, result: ze_result_t) -> Result<()> {
    if result != ZE_RESULT_SUCCESS {
        bail!("{function} failed with {:#x} ({})", result.0, result.name().unwrap_or("unknown"));
    }
    Ok(())
}

/// The text before the first NUL.
fn text(array: &[c_char]) -> String {
    let bytes: Vec<u8> = array.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}

/// The files of the Level Zero libraries in this process, whose names end with their versions.
fn mapped_libraries() -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for mapping in std::fs::read_to_string("/proc/self/maps").unwrap_or_default().lines() {
        let Some(start) = mapping.find('/') else { continue };
        if mapping.contains("/libze_") {
            paths.insert(mapping[start..].into());
        }
    }
    paths
}

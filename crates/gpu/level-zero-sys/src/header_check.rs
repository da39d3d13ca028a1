//! Has the C compiler compare every declaration with the installed headers.
//!
//! `CPATH` can name newer headers; then the declarations that Debian's lack are compared too.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Output, Stdio};

use crate::constants::CONSTANTS;
use crate::loader::FUNCTIONS;
use crate::result::RESULT_NAMES;
use crate::types::{FieldLayout, STRUCTURES, StructureLayout};

const INCLUDES: &str = "#include <level_zero/ze_api.h>\n#include <level_zero/loader/ze_loader.h>\n\
                        #include <level_zero/layers/zel_tracing_api.h>\n\
                        #include <level_zero/layers/zel_tracing_register_cb.h>\n";

/// What the headers of API 1.4 may lack, beside the names of newer results.
const NEWER: &[&str] = &[
    "ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC",
    "ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC",
    "ZE_COMMAND_QUEUE_FLAG_IN_ORDER",
    "ZE_COMMAND_LIST_FLAG_IN_ORDER",
    "ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE",
    "ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP",
    "ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP",
    "ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP",
    "ZE_MEMORY_TYPE_HOST_IMPORTED",
    "zeCommandQueueGetOrdinal",
    "zeCommandQueueGetIndex",
    "zeCommandListGetDeviceHandle",
    "zeCommandListGetContextHandle",
    "zeCommandListGetOrdinal",
    "zeCommandListImmediateGetIndex",
    "zeCommandListIsImmediate",
    "zeCommandListIsGraphCaptureEnabledExt",
    "zeEventPoolGetFlags",
    "zeEventGetEventPool",
    "zeEventGetCounterBasedFlags",
    "zelEnableTracingLayer",
];

fn compile(flag: &str, source: &str) -> Output {
    let mut compiler = Command::new("c++")
        .args([flag, "-x", "c++", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("this test needs a C++ compiler");
    compiler.stdin.take().unwrap().write_all(format!("{INCLUDES}{source}").as_bytes()).unwrap();
    compiler.wait_with_output().unwrap()
}

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(pointee) = rust.strip_prefix("*mut") {
        return format!("{}*", c_type(pointee));
    }
    if let Some(pointee) = rust.strip_prefix("*const") {
        return format!("{} const*", c_type(pointee));
    }
    match rust {
        "u8" | "u32" | "u64" => format!("uint{}_t", &rust[1..]),
        "usize" => "size_t".into(),
        other => other.trim_start_matches("c_").into(),
    }
}

#[test]
fn declarations_match_the_headers() {
    let headers = compile("-E", "");
    assert!(
        headers.status.success(),
        "this test needs libze-dev: {}",
        String::from_utf8_lossy(&headers.stderr)
    );
    let headers = String::from_utf8_lossy(&headers.stdout);
    let words: std::collections::HashSet<_> =
        headers.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let expected = |name: &str| words.contains(name) || !NEWER.contains(&name);

    let mut source = String::new();
    let mut check = |condition: String| writeln!(source, "static_assert({condition}, \"\");").unwrap();
    let results = RESULT_NAMES.iter().filter(|(name, _)| words.contains(name));
    let stypes = STRUCTURES.iter().flat_map(|structure| structure.stype);
    for (name, value) in CONSTANTS.iter().chain(results).chain(stypes).filter(|(name, _)| expected(name)) {
        check(format!("{name} == {value}"));
    }
    for StructureLayout { name, size, fields, .. } in STRUCTURES {
        check(format!("sizeof({name}) == {size}"));
        for FieldLayout { name: field, offset, size } in *fields {
            let field = field.trim_start_matches("r#");
            check(format!("offsetof({name}, {field}) == {offset} && sizeof({name}::{field}) == {size}"));
        }
    }
    for (name, types) in FUNCTIONS.iter().filter(|(name, _)| expected(name)) {
        let mut types: Vec<_> = types.iter().map(|rust| c_type(rust)).collect();
        if *name == "zeDriverGetApiVersion" {
            types[1] = "ze_api_version_t*".into(); // The one enumeration that is passed by address.
        }
        writeln!(source, "ze_result_t (*check_{name})({}) = {name};", types.join(", ")).unwrap();
    }

    let output = compile("-fsyntax-only", &source);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

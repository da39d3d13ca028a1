//! The agent table. A trace has no place for one, so an import keeps it in a file beside its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};

/// An agent as the JSON has it.
pub type Agent = Map<String, Value>;

/// The columns of `agent_info.csv`. The last four are text.
const COLUMNS: &str = "Node_Id Logical_Node_Id Agent_Type Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base \
    Simd_Id_Base Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count \
    Array_Count Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu \
    Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor Num_Sdma_Engines \
    Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues Max_Engine_Clk_Ccompute \
    Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine Max_Waves_Per_Cu Family_Id \
    Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id Workgroup_Max_Dim_X Workgroup_Max_Dim_Y \
    Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z Name Vendor_Name Product_Name Model_Name";

/// By number.
const TYPES: [&str; 3] = ["UNK", "CPU", "GPU"];

pub fn columns() -> impl Iterator<Item = &'static str> {
    COLUMNS.split(' ')
}

pub fn is_text(column: &str) -> bool {
    column.ends_with("Name") || column == "Agent_Type"
}

/// A column's key in the JSON, and its key within that if it is nested.
fn place(column: &str) -> (String, Option<&'static str>) {
    let key = column.to_ascii_lowercase();
    let axis = ["x", "y", "z"].into_iter().find(|axis| key.ends_with(&format!("_dim_{axis}")));
    match key.as_str() {
        _ if axis.is_some() => (key[..key.len() - 2].into(), axis),
        "agent_type" => ("type".into(), None),
        "sdma_fw_version" => (key, Some("uCodeSDMA")),
        "fw_version" => (key, Some("uCode")),
        _ => (key, None),
    }
}

/// An agent from its cells, which are 0 or empty where `cell` gives none.
pub fn from_cells(mut cell: impl FnMut(&str) -> Option<Value>) -> Agent {
    let mut agent = Agent::new();
    for column in columns() {
        let mut value = cell(column).unwrap_or_else(|| if is_text(column) { "".into() } else { 0.into() });
        if column == "Agent_Type" {
            let word = value.as_str().unwrap_or_default();
            value = TYPES.iter().position(|known| known.eq_ignore_ascii_case(word)).unwrap_or(0).into();
        }
        match place(column) {
            (key, Some(inner)) => agent.entry(key).or_insert(Value::Null)[inner] = value,
            (key, None) => drop(agent.insert(key, value)),
        }
    }
    agent
}

/// The text or number in a column.
pub fn cell(agent: &Agent, column: &str) -> Value {
    let (key, inner) = place(column);
    let value = agent.get(&key).and_then(|value| inner.map_or(Some(value), |inner| value.get(inner)));
    let number = value.and_then(Value::as_u64);
    match value {
        _ if column == "Agent_Type" => (*TYPES.get(number.unwrap_or(0) as usize).unwrap_or(&TYPES[0])).into(),
        _ if is_text(column) => value.and_then(Value::as_str).unwrap_or_default().into(),
        Some(Value::Object(fields)) if column == "Capability" => capability(fields).into(),
        _ => number.unwrap_or(0).into(),
    }
}

/// The word whose bit fields the JSON spells out.
fn capability(fields: &Map<String, Value>) -> u64 {
    #[rustfmt::skip]
    const SHIFTS: [(&str, u32); 23] = [
        ("HotPluggable", 0), ("HSAMMUPresent", 1), ("SharedWithGraphics", 2), ("QueueSizePowerOfTwo", 3),
        ("QueueSize32bit", 4), ("QueueIdleEvent", 5), ("VALimit", 6), ("WatchPointsSupported", 7),
        ("WatchPointsTotalBits", 8), ("DoorbellType", 12), ("AQLQueueDoubleMap", 14), ("DebugTrapSupported", 15),
        ("WaveLaunchTrapOverrideSupported", 16), ("WaveLaunchModeSupported", 17),
        ("PreciseMemoryOperationsSupported", 18), ("DEPRECATED_SRAM_EDCSupport", 19), ("Mem_EDCSupport", 20),
        ("RASEventNotify", 21), ("ASICRevision", 22), ("SRAM_EDCSupport", 26), ("SVMAPISupported", 27),
        ("CoherentHostAccess", 28), ("DebugSupportedFirmware", 29),
    ];
    SHIFTS
        .iter()
        .filter_map(|(key, shift)| Some(fields.get(*key)?.as_u64()? << shift))
        .fold(0, |all, bits| all | bits)
}

pub fn logical_id(agent: &Agent) -> u64 {
    cell(agent, "Logical_Node_Id").as_u64().unwrap_or(0)
}

/// An agent of which only the number is known, and the name if it is a device.
pub fn stand_in(number: u64, device: Option<&String>) -> Agent {
    from_cells(|column| match column {
        "Node_Id" | "Logical_Node_Id" => Some(number.into()),
        "Agent_Type" => Some(if device.is_some() { "GPU" } else { "CPU" }.into()),
        "Name" | "Product_Name" => Some(device.map_or("CPU", String::as_str).into()),
        // Readers tell the two apart by which of these is not 0.
        "Cpu_Cores_Count" => Some(u8::from(device.is_none()).into()),
        "Simd_Count" | "Max_Waves_Per_Simd" => Some(u8::from(device.is_some()).into()),
        _ => None,
    })
}

fn beside(trace_file: &Path) -> PathBuf {
    trace_file.with_extension("agents")
}

pub fn save(trace_file: &Path, agents: &[Agent]) -> io::Result<()> {
    fs::write(beside(trace_file), json!(agents).to_string())
}

pub fn load(trace_file: &Path) -> Option<Vec<Agent>> {
    serde_json::from_slice(&fs::read(beside(trace_file)).ok()?).ok()
}

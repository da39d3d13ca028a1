//! The agent table, which describes each CPU and GPU in some fifty columns.
//!
//! A trace has no place for all those, so an import keeps them in a file beside its own.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::records::SdkHandle;

/// The columns of `agent_info.csv`. The last four are text.
const COLUMNS: &str = "Node_Id Logical_Node_Id Agent_Type Cpu_Cores_Count Simd_Count Cpu_Core_Id_Base \
    Simd_Id_Base Max_Waves_Per_Simd Lds_Size_In_Kb Gds_Size_In_Kb Num_Gws Wave_Front_Size Num_Xcc Cu_Count \
    Array_Count Num_Shader_Banks Simd_Arrays_Per_Engine Cu_Per_Simd_Array Simd_Per_Cu Max_Slots_Scratch_Cu \
    Gfx_Target_Version Vendor_Id Device_Id Location_Id Domain Drm_Render_Minor Num_Sdma_Engines \
    Num_Sdma_Xgmi_Engines Num_Sdma_Queues_Per_Engine Num_Cp_Queues Max_Engine_Clk_Ccompute \
    Max_Engine_Clk_Fcompute Sdma_Fw_Version Fw_Version Capability Cu_Per_Engine Max_Waves_Per_Cu Family_Id \
    Workgroup_Max_Size Grid_Max_Size Local_Mem_Size Hive_Id Gpu_Id Workgroup_Max_Dim_X Workgroup_Max_Dim_Y \
    Workgroup_Max_Dim_Z Grid_Max_Dim_X Grid_Max_Dim_Y Grid_Max_Dim_Z Name Vendor_Name Product_Name Model_Name";

/// The JSON has a number for each.
const TYPES: [&str; 3] = ["UNK", "CPU", "GPU"];

/// The bit fields that the JSON spells out and the CSV has as one number, each with its lowest bit.
#[rustfmt::skip]
const CAPABILITIES: [(&str, u32); 23] = [
    ("HotPluggable", 0), ("HSAMMUPresent", 1), ("SharedWithGraphics", 2), ("QueueSizePowerOfTwo", 3),
    ("QueueSize32bit", 4), ("QueueIdleEvent", 5), ("VALimit", 6), ("WatchPointsSupported", 7),
    ("WatchPointsTotalBits", 8), ("DoorbellType", 12), ("AQLQueueDoubleMap", 14), ("DebugTrapSupported", 15),
    ("WaveLaunchTrapOverrideSupported", 16), ("WaveLaunchModeSupported", 17),
    ("PreciseMemoryOperationsSupported", 18), ("DEPRECATED_SRAM_EDCSupport", 19), ("Mem_EDCSupport", 20),
    ("RASEventNotify", 21), ("ASICRevision", 22), ("SRAM_EDCSupport", 26), ("SVMAPISupported", 27),
    ("CoherentHostAccess", 28), ("DebugSupportedFirmware", 29),
];

pub fn columns() -> impl Iterator<Item = &'static str> {
    COLUMNS.split(' ')
}

pub fn is_text(column: &str) -> bool {
    column.ends_with("Name") || column == "Agent_Type"
}

/// Where the JSON has a column's value.
struct JsonPath {
    key: String,
    /// The key within that member, if it is an object.
    inner_key: Option<&'static str>,
}

impl JsonPath {
    fn of(column: &str) -> Self {
        let key = column.to_ascii_lowercase();
        for axis in ["x", "y", "z"] {
            if let Some(stem) = key.strip_suffix(&format!("_dim_{axis}")) {
                return Self { key: format!("{stem}_dim"), inner_key: Some(axis) };
            }
        }
        match column {
            "Agent_Type" => Self { key: "type".into(), inner_key: None },
            "Sdma_Fw_Version" => Self { key, inner_key: Some("uCodeSDMA") },
            "Fw_Version" => Self { key, inner_key: Some("uCode") },
            _ => Self { key, inner_key: None },
        }
    }
}

/// An agent as the JSON has it. Members that no column shows are kept too.
#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct AgentInfo(Map<String, Value>);

impl AgentInfo {
    /// A column for which `cell` gives nothing is 0 or empty.
    pub fn from_cells(mut cell: impl FnMut(&str) -> Option<Value>) -> Self {
        let mut members = Map::new();
        for column in columns() {
            let blank = if is_text(column) { Value::from("") } else { Value::from(0) };
            let mut value = cell(column).unwrap_or(blank);
            if column == "Agent_Type" {
                let word = value.as_str().unwrap_or_default();
                value = TYPES.iter().position(|known| known.eq_ignore_ascii_case(word)).unwrap_or(0).into();
            }
            let path = JsonPath::of(column);
            let member = members.entry(path.key).or_insert(Value::Null);
            match path.inner_key {
                Some(key) => member[key] = value,
                None => *member = value,
            }
        }
        Self(members)
    }

    /// A CPU of which only the number is known. Readers know it by its count of cores.
    pub fn stand_in_cpu(number: u64) -> Self {
        Self::from_cells(|column| match column {
            "Node_Id" | "Logical_Node_Id" => Some(number.into()),
            "Agent_Type" | "Name" | "Product_Name" => Some("CPU".into()),
            "Cpu_Cores_Count" => Some(1.into()),
            _ => None,
        })
    }

    /// A GPU of which only the number and name are known. Readers know it by its count of SIMDs.
    pub fn stand_in_gpu(number: u64, name: &str) -> Self {
        Self::from_cells(|column| match column {
            "Node_Id" | "Logical_Node_Id" => Some(number.into()),
            "Agent_Type" => Some("GPU".into()),
            "Name" | "Product_Name" => Some(name.into()),
            "Simd_Count" | "Max_Waves_Per_Simd" => Some(1.into()),
            _ => None,
        })
    }

    /// Takes the members of `other` in place of its own.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The text or number in a column.
    pub fn cell(&self, column: &str) -> Value {
        let path = JsonPath::of(column);
        let mut value = self.0.get(&path.key).unwrap_or(&Value::Null);
        if let Some(key) = path.inner_key {
            value = &value[key];
        }
        let number = value.as_u64().unwrap_or(0);
        match column {
            "Agent_Type" => (*TYPES.get(number as usize).unwrap_or(&TYPES[0])).into(),
            "Capability" if value.is_object() => {
                let field = |&(key, shift): &(&str, u32)| value[key].as_u64().unwrap_or(0) << shift;
                CAPABILITIES.iter().map(field).fold(0, |word, bits| word | bits).into()
            }
            _ if is_text(column) => value.as_str().unwrap_or_default().into(),
            _ => number.into(),
        }
    }

    /// The number in `Agent N`.
    pub fn logical_id(&self) -> u64 {
        self.cell("Logical_Node_Id").as_u64().unwrap_or(0)
    }

    /// What the records of the JSON know it by.
    pub fn handle(&self) -> Option<u64> {
        self.0.get("id")?["handle"].as_u64()
    }

    pub fn set_handle(&mut self, handle: SdkHandle) {
        self.0.insert("id".into(), serde_json::json!(handle));
    }

    pub fn save(agents: &[Self], trace_file: &Path) -> io::Result<()> {
        fs::write(file_beside(trace_file), serde_json::to_vec(agents)?)
    }

    pub fn load(trace_file: &Path) -> Option<Vec<Self>> {
        let json = fs::read(file_beside(trace_file)).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

fn file_beside(trace_file: &Path) -> PathBuf {
    trace_file.with_extension("agents")
}

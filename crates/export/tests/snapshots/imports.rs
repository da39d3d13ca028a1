use std::fs;
use std::path::Path;

use expect_test::{expect, expect_file};
use rangemark_export::import::import;
use rangemark_export::{jsonl, rocprof};
use tempfile::TempDir;

use crate::samples::{self, SampleTrace, renumber_ids};

const AGENTS: &str = r#""Node_Id","Logical_Node_Id","Agent_Type","Name"
0,0,"CPU","EPYC"
1,1,"GPU","gfx942"
"#;

/// As rocprofv3 writes them: in order of ending, and with the quotes in a name left as they are.
const MARKERS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MARKER_CORE_RANGE_API","say "hi", twice",70,71,2,1100,1100
"MARKER_CORE_RANGE_API","aten::mm, seq = 1, op_id = 5",70,71,3,1200,1800
"MARKER_CORE_RANGE_API","step",70,71,1,1000,3000
"MARKER_CORE_RANGE_API","ends before it starts",70,71,6,3200,3100
"#;

const CALLS: &str = r#""Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"HIP_RUNTIME_API","hipLaunchKernel",70,71,4,1300,1400
"HIP_RUNTIME_API","hipMemcpy",70,71,5,2000,2900
"#;

const KERNELS: &str = r#""Kind","Agent_Id","Queue_Id","Stream_Id","Thread_Id","Dispatch_Id","Kernel_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","LDS_Block_Size","Scratch_Size","VGPR_Count","Accum_VGPR_Count","SGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","GPU 0",3,5,71,17,9,"gemm(float*, int)",4,1500,1900,512,16,12,4,32,64,2,1,1000,4,3
"KERNEL_DISPATCH","Agent 1",3,,71,18,10,"has no call",99,2500,2600,,,,,,1,1,1,8,1,1
"#;

const COPIES: &str = r#""Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id","Start_Timestamp","End_Timestamp"
"MEMORY_COPY","MEMORY_COPY_DEVICE_TO_HOST",5,"Agent 1","Agent 0",5,2100,2800
"#;

/// Only the columns that are read.
const DATABASE: &str = r#"
    CREATE TABLE rocpd_info_node_u (id, hostname);
    INSERT INTO rocpd_info_node_u VALUES (1, 'node');
    CREATE TABLE rocpd_info_process_u (id, nid, pid, command, guid);
    INSERT INTO rocpd_info_process_u VALUES (1, 1, 70, '/bin/app --fast', 'u');
    CREATE TABLE rocpd_info_thread_u (id, tid);
    INSERT INTO rocpd_info_thread_u VALUES (1, 71);
    CREATE TABLE rocpd_info_agent_u (id, pid, absolute_index, logical_index, type, name, extdata);
    INSERT INTO rocpd_info_agent_u VALUES (7, 1, 0, 0, 'CPU', 'EPYC', '{}'), (8, 1, 1, 1, 'GPU', 'gfx942', '{}');
    CREATE TABLE rocpd_info_kernel_symbol_u
        (id, kernel_name, display_name, sgpr_count, arch_vgpr_count, accum_vgpr_count);
    INSERT INTO rocpd_info_kernel_symbol_u VALUES (9, '_Z4gemmv', 'gemm()', 32, 12, 4);
    CREATE TABLE rocpd_string_u (id, string);
    INSERT INTO rocpd_string_u VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'roctxProcessRangeA'), (3, 'roctxMarkA'),
        (4, 'HIP_RUNTIME_API_EXT'), (5, 'hipLaunchKernel'), (6, 'MEMORY_COPY_HOST_TO_DEVICE');
    CREATE TABLE rocpd_event_u (id, category_id, stack_id, extdata);
    INSERT INTO rocpd_event_u
        VALUES (1, 1, 1, '{"message": "epoch"}'), (2, 1, 2, '{"message": "here"}'), (3, 4, 3, '{}');
    CREATE TABLE rocpd_region_u (id, pid, tid, start, end, name_id, event_id);
    INSERT INTO rocpd_region_u VALUES (1, 1, 1, 1000, 3000, 2, 1), (2, 1, 1, 1300, 1400, 5, 3);
    CREATE TABLE rocpd_track_u (id, pid, tid, name_id);
    INSERT INTO rocpd_track_u VALUES (1, 1, 1, 3);
    CREATE TABLE rocpd_sample_u (id, track_id, timestamp, event_id);
    INSERT INTO rocpd_sample_u VALUES (1, 1, 1100, 2);
    CREATE TABLE rocpd_kernel_dispatch_u (id, pid, tid, event_id, start, end, agent_id, queue_id, stream_id,
        kernel_id, dispatch_id, group_segment_size, private_segment_size,
        workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z);
    INSERT INTO rocpd_kernel_dispatch_u VALUES (1, 1, 1, 3, 1500, 1900, 8, 3, 5, 9, 17, 512, 16, 64, 2, 1, 1000, 4, 3);
    CREATE TABLE rocpd_memory_copy_u
        (id, pid, tid, event_id, start, end, name_id, stream_id, size, src_agent_id, dst_agent_id);
    INSERT INTO rocpd_memory_copy_u VALUES (1, 1, 1, 3, 2100, 2800, 6, 5, 4096, 7, 8);
    CREATE TABLE rocpd_pmc_event_u (id);
    INSERT INTO rocpd_pmc_event_u VALUES (1);
"#;

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The notes and the events that importing a folder gives, or else the error.
fn imported(input: &Path) -> String {
    let output = TempDir::new().unwrap();
    let text = match import(&[input.into()], output.path(), false) {
        Ok(imported) => {
            let events = SampleTrace::open(output).to_text(|input, out| jsonl::write(input, out));
            assert_eq!(events.lines().count() as u64, imported.events);
            imported.notes.iter().fold(renumber_ids(&events), |text, note| format!("{text}note: {note}\n"))
        }
        Err(error) => format!("{error:#}"),
    };
    text.replace(&format!("{}{}", input.display(), std::path::MAIN_SEPARATOR), "")
}

#[test]
fn csv_files_with_a_copy_of_one() {
    let input = folder_with(&[
        ("70_agent_info.csv", AGENTS),
        ("70_marker_api_trace.csv", MARKERS),
        ("70_hip_api_trace.csv", CALLS),
        ("70_kernel_trace.csv", KERNELS),
        ("70_memory_copy_trace.csv", COPIES),
        ("copy_kernel_trace.csv", KERNELS),
    ]);
    expect_file!["expected/import_csv.txt"].assert_eq(&imported(input.path()));
}

#[test]
fn json() {
    let input = samples::hip().to_folder(rocprof::json::write_file);
    expect_file!["expected/import_json.txt"].assert_eq(&imported(input.path()));
}

#[test]
fn database() {
    let input = TempDir::new().unwrap();
    rusqlite::Connection::open(input.path().join("70_results.db")).unwrap().execute_batch(DATABASE).unwrap();
    expect_file!["expected/import_rocpd.txt"].assert_eq(&imported(input.path()));
}

#[test]
fn files_that_share_only_some_events_are_refused() {
    let input = folder_with(&[("a.csv", CALLS), ("b.csv", &CALLS.replace("2900", "2901"))]);
    expect!["1 of the 2 events in b.csv are in a.csv too, and would count twice; import only one of them"]
        .assert_eq(&imported(input.path()));
}

#[test]
fn a_malformed_row_is_named() {
    let input = folder_with(&[("calls.csv", &CALLS.replace("2900", "2.9E+12"))]);
    expect!["calls.csv, line 3: End_Timestamp is 2.9E+12: a spreadsheet has rounded it, and its last digits are gone; import the original file"].assert_eq(&imported(input.path()));
}

//! NVTX's payloads and counters.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, null};

use expect_test::expect;
use rangemark_nvtx_sys::counters::{self, CounterAttributes, CounterBatch, SAMPLE_ZERO, batch_flag};
use rangemark_nvtx_sys::event::{NvtxEventAttributes, payload_type};
use rangemark_nvtx_sys::injection::{core_slot, domain_slot};
use rangemark_nvtx_sys::payload::{
    EnumAttributes, EnumEntry, PayloadData, SchemaAttributes, SchemaEntry, entry_flag, entry_type,
    enum_field, schema_field, schema_type, slot,
};

use crate::harness::trace_of;
use crate::nvtx_client::{CORE, COUNTERS, DEFAULT_DOMAIN, DOMAINS, Handle, PAYLOADS, call, connect, message};

fn entry(name: &'static CStr, kind: u64) -> SchemaEntry {
    SchemaEntry {
        flags: 0,
        kind,
        name: name.as_ptr(),
        description: null(),
        detail: 0,
        offset: 0,
        semantics: null(),
        reserved: null(),
    }
}

fn schema(kind: u64, entries: &[SchemaEntry]) -> u64 {
    let attributes = SchemaAttributes {
        mask: schema_field::TYPE | schema_field::ENTRIES | schema_field::NUM_ENTRIES,
        name: null(),
        kind,
        flags: 0,
        entries: entries.as_ptr(),
        entry_count: entries.len(),
        static_size: 0,
        pack: 0,
        id: 0,
    };
    call!(PAYLOADS[slot::SCHEMA_REGISTER](DEFAULT_DOMAIN, &attributes) -> u64)
}

fn blob<T>(schema: u64, value: &T) -> PayloadData {
    PayloadData { schema, size: size_of::<T>(), data: ptr::from_ref(value).cast() }
}

/// Records a mark with this name and one blob, as NCCL does: through a plain call.
fn mark(name: &'static CStr, blob: &PayloadData) {
    let payload = ptr::from_ref(blob) as u64;
    let attributes = NvtxEventAttributes {
        payload_type: payload_type::EXTENDED,
        payload_count: 1,
        payload,
        ..message(name)
    };
    call!(CORE[core_slot::MARK_EX](&attributes));
}

fn counter(name: &CStr, schema: u64) -> u64 {
    let attributes = CounterAttributes {
        size: size_of::<CounterAttributes>(),
        schema,
        name: name.as_ptr(),
        description: null(),
        scope: 0,
        semantics: null(),
    };
    call!(COUNTERS[counters::slot::REGISTER](DEFAULT_DOMAIN, &attributes) -> u64)
}

#[test]
fn a_payload_names_a_range_and_adds_to_it_at_its_end() {
    #[repr(C)]
    struct Transfer {
        rank: i8,
        name: *const c_char,
        secret: u32,
        color: u32,
    }
    let trace = trace_of(|| {
        connect();
        let entries = [
            entry(c"rank", entry_type::INT8),
            SchemaEntry { flags: entry_flag::EVENT_MESSAGE, ..entry(c"name", entry_type::CSTRING) },
            SchemaEntry { flags: entry_flag::HIDE, ..entry(c"secret", entry_type::UINT32) },
            entry(c"color", entry_type::COLOR_ARGB),
        ];
        let transfer = Transfer { rank: -1, name: c"send".as_ptr(), secret: 7, color: 0x00FF00 };
        let begin = blob(schema(schema_type::STATIC, &entries), &transfer);
        assert_eq!(call!(PAYLOADS[slot::RANGE_PUSH](DEFAULT_DOMAIN, &begin, 1_usize) -> c_int), 0);
        assert_eq!(call!(CORE[core_slot::RANGE_PUSH_A](c"plain".as_ptr()) -> c_int), 1);
        let end = blob(entry_type::UINT64, &4096_u64);
        assert_eq!(call!(PAYLOADS[slot::RANGE_POP](DEFAULT_DOMAIN, &end, 1_usize) -> c_int), 1);
        assert_eq!(call!(CORE[core_slot::RANGE_POP]() -> c_int), 0);
        let id = call!(PAYLOADS[slot::RANGE_START](DEFAULT_DOMAIN, &end, 1_usize) -> u64);
        call!(PAYLOADS[slot::RANGE_END](DEFAULT_DOMAIN, id, &begin, 1_usize));
    });
    expect![[r#"
        thread client
          nvtx/send | rank: -1 | color: #00ff00
            nvtx/plain | payload: 4096
          nvtx/(no message) [Task] | payload: 4096 | rank: -1 | color: #00ff00 | message: send
    "#]]
    .assert_eq(&trace);
}

#[test]
fn arrays_structs_and_strings_become_text() {
    #[repr(C)]
    struct Shape {
        corners: [[f32; 2]; 2],
        wide: *const u32,
        registered: Handle,
        device_memory: usize,
        rank: u8,
        sizes: [u16; 3],
    }
    let trace = trace_of(|| {
        connect();
        let point =
            schema(schema_type::STATIC, &[entry(c"x", entry_type::FLOAT), entry(c"y", entry_type::FLOAT)]);
        let entries = [
            SchemaEntry { flags: entry_flag::ARRAY_FIXED_SIZE, detail: 2, ..entry(c"corners", point) },
            entry(c"wide", entry_type::CSTRING_UTF32),
            entry(c"registered", entry_type::REGISTERED_STRING),
            SchemaEntry { flags: entry_flag::POINTER, ..entry(c"device_memory", entry_type::FLOAT) },
            entry(c"rank", entry_type::UINT8),
            SchemaEntry {
                flags: entry_flag::ARRAY_LENGTH_INDEX,
                detail: 4,
                ..entry(c"sizes", entry_type::UINT16)
            },
        ];
        let shape = Shape {
            corners: [[0.0, 0.5], [1.0, 1.5]],
            wide: const { &['é' as u32, '漢' as u32, 0] }.as_ptr(),
            registered: call!(DOMAINS[domain_slot::REGISTER_STRING_A](DEFAULT_DOMAIN, c"kept".as_ptr()) -> Handle),
            device_memory: 256,
            rank: 2,
            sizes: [30, 40, 50],
        };
        mark(c"shape", &blob(schema(schema_type::DYNAMIC, &entries), &shape));
        let wrapper = schema(schema_type::STATIC, &[entry(c"inner", entry_type::INT32)]);
        mark(c"wrapped", &blob(schema(schema_type::STATIC, &[entry(c"outer", wrapper)]), &-3_i32));
        mark(
            c"string",
            &PayloadData { schema: entry_type::CSTRING, size: usize::MAX, data: c"abc".as_ptr().cast() },
        );
        mark(c"too small", &blob(point, &2.5_f32));
        mark(c"no schema", &blob(1 << 30, &0_u64));
    });
    expect![[r#"
        thread client
          nvtx/shape [Mark] | corners: [{x: 0.0, y: 0.5}, {x: 1.0, y: 1.5}] | wide: é漢 | registered: kept | device_memory: 256 | rank: 2 | sizes: [30, 40]
          nvtx/wrapped [Mark] | outer: -3
          nvtx/string [Mark] | payload: abc
          nvtx/too small [Mark] | x: 2.5
          nvtx/no schema [Mark]
    "#]].assert_eq(&trace);
}

#[test]
fn enumerations_show_their_variants_and_flags() {
    let trace = trace_of(|| {
        connect();
        let entries = [
            EnumEntry { name: c"none".as_ptr(), value: 0, is_flag: 0 },
            EnumEntry { name: c"read".as_ptr(), value: 1, is_flag: 1 },
            EnumEntry { name: c"write".as_ptr(), value: 2, is_flag: 1 },
        ];
        let attributes = EnumAttributes {
            mask: enum_field::ENTRIES | enum_field::NUM_ENTRIES | enum_field::SIZE | enum_field::SCHEMA_ID,
            name: null(),
            entries: entries.as_ptr(),
            entry_count: entries.len(),
            size: 1,
            id: 1 << 24,
        };
        assert_eq!(call!(PAYLOADS[slot::ENUM_REGISTER](DEFAULT_DOMAIN, &attributes) -> u64), 1 << 24);
        mark(c"modes", &blob(1 << 24, &[0_u8, 2, 3, 9]));
    });
    expect![[r#"
        thread client
          nvtx/modes [Mark] | payload: [none, write, read|write, read|8]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn counters_come_singly_in_groups_and_in_batches() {
    let trace = trace_of(|| {
        connect();
        let single = counter(c"single", entry_type::INT64);
        call!(COUNTERS[counters::slot::SAMPLE_INT64](DEFAULT_DOMAIN, single, -5_i64));
        call!(COUNTERS[counters::slot::SAMPLE_FLOAT64](DEFAULT_DOMAIN, single, 0.5_f64));
        call!(COUNTERS[counters::slot::SAMPLE_NO_VALUE](DEFAULT_DOMAIN, single, SAMPLE_ZERO));
        call!(COUNTERS[counters::slot::SAMPLE_INT64](DEFAULT_DOMAIN, 12345_u64, 1_i64));

        let entries = [
            entry(c"used", entry_type::UINT32),
            SchemaEntry {
                flags: entry_flag::ARRAY_FIXED_SIZE,
                detail: 2,
                ..entry(c"free", entry_type::UINT32)
            },
        ];
        let group = counter(c"memory", schema(schema_type::STATIC, &entries));
        call!(COUNTERS[counters::slot::SAMPLE](DEFAULT_DOMAIN, group, &[1_u32, 2, 3], 12_usize));

        let samples = [10_i64, 20];
        let times = [call!(PAYLOADS[slot::TIMESTAMP_GET]() -> i64), 1];
        let batch = CounterBatch {
            counter: single,
            samples: samples.as_ptr().cast(),
            samples_size: size_of_val(&samples),
            flags: batch_flag::ENDTIME_INTERVAL_PAIR,
            times: times.as_ptr().cast(),
            times_size: size_of_val(&times),
        };
        call!(COUNTERS[counters::slot::BATCH_SUBMIT](DEFAULT_DOMAIN, &batch));
    });
    expect![[r#"
        thread client
          nvtx/single [Counter] = -5
          nvtx/single [Counter] = 0.5
          nvtx/single [Counter] = 0
          nvtx/memory.used [Counter] = 1
          nvtx/memory.free[0] [Counter] = 2
          nvtx/memory.free[1] [Counter] = 3
          nvtx/single [Counter] = 10
          nvtx/single [Counter] = 20
        counted UnknownId: 1
    "#]]
    .assert_eq(&trace);
}

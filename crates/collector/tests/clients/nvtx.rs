//! NVTX's marks, ranges and names.

use std::ffi::{c_char, c_int};
use std::ptr::null;

use expect_test::expect;
use rangemark_nvtx_sys::event::{COLOR_ARGB, NvtxEventAttributes, message_type, payload_type};
use rangemark_nvtx_sys::injection::{core_slot, domain_slot};

use crate::harness::trace_of;
use crate::nvtx_client::{CORE, DOMAINS, Handle, call, connect, message};
use crate::sys::wide;

#[test]
fn each_form_of_message_names_a_range() {
    let trace = trace_of(|| {
        connect();
        assert_eq!(call!(CORE[core_slot::RANGE_PUSH_A](c"narrow".as_ptr()) -> c_int), 0);
        assert_eq!(call!(CORE[core_slot::RANGE_PUSH_W](wide("wide é漢")) -> c_int), 1);
        assert_eq!(call!(CORE[core_slot::RANGE_PUSH_EX](&message(c"attributes")) -> c_int), 2);
        let wide_message = NvtxEventAttributes {
            message_type: message_type::WIDE,
            message: wide("wide").cast(),
            ..message(c"")
        };
        call!(CORE[core_slot::MARK_EX](&wide_message));
        for level in [2, 1, 0] {
            assert_eq!(call!(CORE[core_slot::RANGE_POP]() -> c_int), level);
        }
        let id = call!(CORE[core_slot::RANGE_START_A](c"started".as_ptr()) -> u64);
        call!(CORE[core_slot::RANGE_END](id));
    });
    expect![[r#"
        thread client
          nvtx/narrow
            nvtx/wide é漢
              nvtx/attributes
                nvtx/wide [Mark]
          nvtx/started [Task]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn each_domain_has_its_own_stack_and_shares_registered_strings() {
    let trace = trace_of(|| {
        connect();
        let first = call!(DOMAINS[domain_slot::CREATE_A](c"first".as_ptr()) -> Handle);
        let second = call!(DOMAINS[domain_slot::CREATE_W](wide("second")) -> Handle);
        assert_eq!(call!(DOMAINS[domain_slot::CREATE_W](wide("first")) -> Handle), first);
        let string = call!(DOMAINS[domain_slot::REGISTER_STRING_A](first, c"step".as_ptr()) -> Handle);
        let step =
            NvtxEventAttributes { message_type: message_type::REGISTERED, message: string, ..message(c"") };
        assert_eq!(call!(DOMAINS[domain_slot::RANGE_PUSH_EX](first, &step) -> c_int), 0);
        assert_eq!(call!(DOMAINS[domain_slot::RANGE_PUSH_EX](second, &step) -> c_int), 0);
        assert_eq!(call!(DOMAINS[domain_slot::RANGE_POP](first) -> c_int), 0);
        call!(DOMAINS[domain_slot::MARK_EX](first, &step));
    });
    expect![[r#"
        thread client
          first/step
            second/step (unfinished)
            first/step [Mark]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn attributes_become_arguments() {
    let trace = trace_of(|| {
        connect();
        call!(CORE[core_slot::NAME_CATEGORY_A](1_u32, c"named".as_ptr()));
        let mark = |attributes: NvtxEventAttributes| call!(CORE[core_slot::MARK_EX](&attributes));
        mark(NvtxEventAttributes {
            category: 1,
            color_type: COLOR_ARGB,
            color: 0xFF_12AB34,
            ..message(c"a")
        });
        mark(NvtxEventAttributes { category: 2, ..message(c"b, seq = 3, op_id = 4") });
        mark(NvtxEventAttributes {
            payload_type: payload_type::INT32,
            payload: 0xFFFF_FFFE,
            ..message(c"c")
        });
        mark(NvtxEventAttributes {
            payload_type: payload_type::DOUBLE,
            payload: 0.5_f64.to_bits(),
            ..message(c"d")
        });
    });
    expect![[r#"
        thread client
          nvtx/a [Mark] | category: named | color: #12ab34
          nvtx/b [Mark] | category: 2 | seq: 3 | op_id: 4
          nvtx/c [Mark] | payload: -2
          nvtx/d [Mark] | payload: 0.5
    "#]]
    .assert_eq(&trace);
}

#[test]
fn misuse_is_counted() {
    let trace = trace_of(|| {
        connect();
        call!(CORE[core_slot::MARK_A](null::<c_char>()));
        call!(CORE[core_slot::MARK_W](null::<u32>()));
        call!(CORE[core_slot::MARK_EX](null::<NvtxEventAttributes>()));
        call!(CORE[core_slot::MARK_EX](&NvtxEventAttributes { size: 8, ..message(c"too short") }));
        call!(CORE[core_slot::MARK_EX](&NvtxEventAttributes { size: 0, ..message(c"zeroed") }));
        call!(CORE[core_slot::MARK_EX](&NvtxEventAttributes::EMPTY));
        assert_eq!(call!(CORE[core_slot::RANGE_POP]() -> c_int), -1);
        call!(CORE[core_slot::RANGE_END](12345_u64));
    });
    expect![[r#"
        thread client
          nvtx/(null) [Mark]
          nvtx/(null) [Mark]
          nvtx/(null) [Mark]
          nvtx/(null) [Mark]
          nvtx/zeroed [Mark]
          nvtx/(no message) [Mark]
        counted UnmatchedEnd: 1
        counted UnknownId: 1
        counted NullName: 4
    "#]]
    .assert_eq(&trace);
}

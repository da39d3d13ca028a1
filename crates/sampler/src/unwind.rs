//! Walking a copy of a stack, by the unwind tables that compilers emit for exceptions. No frame pointers are needed.
//!
//! A blocked thread shows only its stack pointer and program counter. That is enough until the walk meets a function
//! that finds its frame through the frame pointer, as those of Rust's standard library do. The frame pointer is then
//! *searched for*: it points just below that function's return address, so it is the first such place above the
//! function's locals from which the walk can go on. The locals are skipped by the size that the function's first
//! instructions give, since they may hold stale return addresses. What `alloca` has added cannot be skipped, so a
//! return address that follows a call of this very function is preferred.

use framehop::{Error, FrameAddress, Unwinder as _};
use rangemark_format::u64_at;

use crate::address_space::{AddressSpace, Code};
use crate::cpu::{self, Registers, RuleCache, Unwinder};

const MAX_FRAMES: usize = 512;
/// Places that a search for the frame pointer tries, and how many frames must follow from one that it accepts.
const MAX_CANDIDATES: usize = 16;
const PROOF_FRAMES: usize = 4;

/// A thread at one moment.
pub struct StackCopy<'a> {
    pub pc: u64,
    pub registers: Registers,
    /// From the stack pointer up.
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    fn read(&self, address: u64) -> Option<u64> {
        u64_at(self.bytes, address.checked_sub(self.registers.sp())?.try_into().ok()?)
    }
}

/// Why a walk ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WalkEnd {
    /// It reached the thread's first frame.
    Complete,
    /// It met an address at which no code is known. The process may have mapped more since.
    UnknownCode,
    /// The copy ended, or the tables were of no help.
    CutShort,
}

pub struct StackWalker {
    rules: RuleCache,
    /// It has no tables, and so follows frame pointers.
    without_tables: Unwinder<std::rc::Rc<[u8]>>,
}

/// One frame of a walk.
#[derive(Clone, Copy)]
struct Position<'a> {
    code: Code<'a>,
    registers: Registers,
    is_innermost: bool,
}

impl StackWalker {
    pub fn new() -> Self {
        Self { rules: RuleCache::new(), without_tables: Unwinder::new() }
    }

    /// The instruction of each frame, innermost first. That of a caller lies within its call.
    pub fn walk<'a>(&mut self, space: &'a AddressSpace, stack: &StackCopy<'_>) -> (Vec<Code<'a>>, WalkEnd) {
        let Some(code) = space.code_at(stack.pc) else { return (Vec::new(), WalkEnd::UnknownCode) };
        let mut position = Position { code, registers: stack.registers, is_innermost: true };
        let mut frames = vec![code];
        while frames.len() < MAX_FRAMES {
            let mut step = self.step(space, stack, position);
            if step.is_err_and(|end| end != WalkEnd::Complete)
                && cpu::frame_pointer(&position.registers) == cpu::UNKNOWN
            {
                step = self.search_frame_pointer(space, stack, position).map_or(step, Ok);
            }
            match step {
                Ok(caller) => position = caller,
                Err(end) => return (frames, end),
            }
            frames.push(position.code);
        }
        (frames, WalkEnd::CutShort)
    }

    /// From a frame to its caller's.
    fn step<'a>(
        &mut self,
        space: &'a AddressSpace,
        stack: &StackCopy<'_>,
        Position { code, mut registers, is_innermost }: Position<'a>,
    ) -> Result<Position<'a>, WalkEnd> {
        let caller = |address: u64, registers| {
            Some(Position { code: space.code_at(address.checked_sub(1)?)?, registers, is_innermost: false })
        };
        if code.binary.is_none() && !is_innermost {
            let above = cpu::above_trampoline(&registers, |address| stack.read(address));
            let found = above.and_then(|(address, registers)| caller(address, registers));
            if let Some(found) = found.filter(|found| found.code.binary.is_some()) {
                return Ok(found);
            }
        }
        let address = match FrameAddress::from_return_address(code.address.wrapping_add(1)) {
            Some(return_address) if !is_innermost => return_address,
            _ => FrameAddress::from_instruction_pointer(code.address),
        };
        let unwinder = code.tables().map_or(&self.without_tables, |tables| &tables.unwinder);
        let mut read = |address| stack.read(address).ok_or(());
        match unwinder.unwind_frame(address, &mut registers, &mut self.rules, &mut read) {
            Ok(Some(address)) => caller(address, registers).ok_or(WalkEnd::UnknownCode),
            Ok(None) | Err(Error::ReturnAddressIsNull) => Err(WalkEnd::Complete),
            Err(_) => Err(WalkEnd::CutShort),
        }
    }

    /// The caller of a frame whose frame pointer is needed and not known.
    fn search_frame_pointer<'a>(
        &mut self,
        space: &'a AddressSpace,
        stack: &StackCopy<'_>,
        mut position: Position<'a>,
    ) -> Option<Position<'a>> {
        let locals = position.code.tables().and_then(|tables| tables.frame_size(position.code.address));
        let lowest = position.registers.sp().checked_add(locals.unwrap_or(0))?.checked_next_multiple_of(8)?;
        let words =
            (lowest..u64::MAX - 8).step_by(8).map_while(|place| Some((place, stack.read(place + 8)?)));
        let mut first = None;
        for (candidate, _) in words.filter(|&(_, word)| space.has_code_at(word)).take(MAX_CANDIDATES) {
            cpu::set_frame_pointer(&mut position.registers, candidate);
            let Ok(caller) = self.step(space, stack, position) else { continue };
            let is_likely = calls(caller.code, position.code);
            if (is_likely || first.is_none()) && self.can_go_on(space, stack, caller) {
                if is_likely {
                    return Some(caller);
                }
                first = Some(caller);
            }
        }
        first
    }

    fn can_go_on<'a>(
        &mut self,
        space: &'a AddressSpace,
        stack: &StackCopy<'_>,
        mut position: Position<'a>,
    ) -> bool {
        for steps in 0..PROOF_FRAMES {
            match self.step(space, stack, position) {
                Ok(caller) => position = caller,
                // A pointer to a function can pass for a frame whose return address is 0.
                Err(end) => return end == WalkEnd::Complete && steps > 0,
            }
        }
        true
    }
}

/// Whether `call` is the end of a direct call of the function that has `callee`.
fn calls(call: Code<'_>, callee: Code<'_>) -> bool {
    let Some(tables) =
        call.tables().filter(|&tables| callee.tables().is_some_and(|other| std::ptr::eq(tables, other)))
    else {
        return false;
    };
    tables
        .called_before(call.address + 1)
        .is_some_and(|start| Some(start) == tables.function_start(callee.address))
}

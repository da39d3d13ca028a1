//! What differs between x86-64 and 64-bit Arm. On any other CPU the first is compiled, and nothing is sampled.

pub use this::*;

pub const IS_SUPPORTED: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// In place of a register that a blocked thread does not show. It is above every stack, and is no code.
pub const UNKNOWN: u64 = 0x7FFF_0000_0000_0000;

#[cfg(not(target_arch = "aarch64"))]
mod this {
    pub use framehop::x86_64::{
        CacheX86_64 as RuleCache, UnwindRegsX86_64 as Registers, UnwinderX86_64 as Unwinder,
    };

    /// `rbp`, `rsp` and `rip`, by their numbers in `asm/perf_regs.h`.
    pub const PERF_REGISTERS: u64 = 1 << 6 | 1 << 7 | 1 << 8;

    /// The program counter and the registers, from the values of [`PERF_REGISTERS`].
    pub fn of_perf(values: &[u64]) -> Option<(u64, Registers)> {
        let &[bp, sp, ip] = values else { return None };
        Some((ip, Registers::new(ip, sp, bp)))
    }

    pub fn of_blocked(pc: u64, sp: u64) -> Registers {
        Registers::new(pc, sp, super::UNKNOWN)
    }

    pub fn frame_pointer(registers: &Registers) -> u64 {
        registers.bp()
    }

    pub fn set_frame_pointer(registers: &mut Registers, value: u64) {
        registers.set_bp(value);
    }

    /// At least how far the frame pointer is above the stack pointer in a function that starts with this code: the size
    /// of its first `sub rsp, N`.
    pub fn frame_size(code: &[u8]) -> u64 {
        for start in 0..code.len() {
            match code[start..] {
                [0x48, 0x83, 0xEC, size @ ..0x80, ..] => return size.into(),
                [0x48, 0x81, 0xEC, a, b, c, 0, ..] => return u32::from_le_bytes([a, b, c, 0]).into(),
                _ => {}
            }
        }
        0
    }

    /// If this code ends with a direct call, how far from its end that leads.
    pub fn call_distance(code: &[u8]) -> Option<i64> {
        let &[.., 0xE8, a, b, c, d] = code else { return None };
        Some(i32::from_le_bytes([a, b, c, d]).into())
    }

    /// The registers of the caller of one of CPython's trampolines, which have no unwind tables and may keep no frame
    /// pointer. Each takes 16 bytes of the stack, with its return address.
    pub fn above_trampoline(
        registers: &Registers,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Option<(u64, Registers)> {
        let sp = registers.sp();
        if registers.bp() == sp {
            return None;
        }
        let address = read(sp.checked_add(8)?)?;
        Some((address, Registers::new(address, sp + 16, registers.bp())))
    }
}

#[cfg(target_arch = "aarch64")]
mod this {
    use framehop::aarch64::PtrAuthMask;
    pub use framehop::aarch64::{
        CacheAarch64 as RuleCache, UnwindRegsAarch64 as Registers, UnwinderAarch64 as Unwinder,
    };

    /// `x29`, `lr`, `sp` and `pc`, by their numbers in `asm/perf_regs.h`.
    pub const PERF_REGISTERS: u64 = 0b1111 << 29;

    /// Signed return addresses have their signatures above the 48 bits of an address.
    fn registers(lr: u64, sp: u64, fp: u64) -> Registers {
        Registers::new_with_ptr_auth_mask(PtrAuthMask((1 << 48) - 1), lr, sp, fp)
    }

    pub fn of_perf(values: &[u64]) -> Option<(u64, Registers)> {
        let &[fp, lr, sp, pc] = values else { return None };
        Some((pc, registers(lr, sp, fp)))
    }

    /// The link register is not shown either, so the stack of a thread that blocks in a leaf function ends there.
    pub fn of_blocked(_pc: u64, sp: u64) -> Registers {
        registers(1, sp, super::UNKNOWN)
    }

    pub fn frame_pointer(registers: &Registers) -> u64 {
        registers.fp()
    }

    pub fn set_frame_pointer(registers: &mut Registers, value: u64) {
        registers.set_fp(value);
    }

    /// The frame pointer usually equals the stack pointer.
    pub fn frame_size(_code: &[u8]) -> u64 {
        0
    }

    /// A `bl` has the number of instructions from its own start.
    pub fn call_distance(code: &[u8]) -> Option<i64> {
        let instruction = i32::from_le_bytes(*code.last_chunk()?);
        (instruction as u32 >> 26 == 0b10_0101).then(|| i64::from(instruction << 6 >> 6) * 4 - 4)
    }

    /// CPython's trampolines keep a frame pointer here.
    pub fn above_trampoline(_: &Registers, _read: impl Fn(u64) -> Option<u64>) -> Option<(u64, Registers)> {
        None
    }
}

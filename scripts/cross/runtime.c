/* Linked into everything that is built for Wine: what Rust expects of Microsoft's C runtime, and two things that
 * Wine 8 lacks. */
#include <stdint.h>
#include <windows.h>
#include <x86intrin.h>

int _fltused;

__asm__(".text\n"
        ".globl __chkstk\n"
        "__chkstk: jmp ___chkstk_ms\n"
        /* A panic's type points to this table, which nothing reads. */
        ".data\n"
        ".globl \"??_7type_info@@6B@\"\n"
        "\"??_7type_info@@6B@\": .quad 0\n"
        ".text\n");

enum { LINUX_THREAD_CPUTIME = 3, LINUX_MONOTONIC_RAW = 4 };

/* Wine runs a program's instructions as they are, so this reaches the kernel of Linux. */
static int64_t linux_clock_ns(int64_t clock) {
    int64_t time[2] = {0, 0}, call = 228;
    __asm__ volatile("syscall" : "+a"(call) : "D"(clock), "S"(time) : "rcx", "r11", "memory");
    return time[0] * 1000000000 + time[1];
}

/* Stands in for QueryThreadCycleTime, which always fails in Wine 8. Like the real one, it gives the calling thread's
 * CPU time in ticks of the time stamp counter. With RANGEMARK_TEST_NO_CYCLES set, it fails as Wine's does. */
static BOOL WINAPI thread_cycles(HANDLE thread, ULONG64 *cycles) {
    static double per_ns;
    (void)thread;
    if (per_ns == 0) {
        if (GetEnvironmentVariableA("RANGEMARK_TEST_NO_CYCLES", NULL, 0)) return FALSE;
        /* A thread that was interrupted while it read both clocks measures again. */
        for (;;) {
            int64_t first = linux_clock_ns(LINUX_MONOTONIC_RAW), start = __rdtsc(), last;
            int64_t slack = linux_clock_ns(LINUX_MONOTONIC_RAW) - first;
            do last = linux_clock_ns(LINUX_MONOTONIC_RAW); while (last - first < 1000000);
            int64_t ticks = __rdtsc() - start;
            if (slack + linux_clock_ns(LINUX_MONOTONIC_RAW) - last < 5000) {
                per_ns = (double)ticks / (double)(last - first);
                break;
            }
        }
    }
    *cycles = (ULONG64)((double)linux_clock_ns(LINUX_THREAD_CPUTIME) * per_ns);
    return TRUE;
}

BOOL(WINAPI *__imp_QueryThreadCycleTime)(HANDLE, ULONG64 *) = thread_cycles;

extern const IMAGE_TLS_DIRECTORY _tls_used;
extern IMAGE_DOS_HEADER __ImageBase;
BOOLEAN NTAPI RtlDllShutdownInProgress(void);

/* As a process ends, Windows calls its program's TLS callbacks as it does those of its DLLs. Wine 8 calls only the
 * latter. But at that point, with the other threads killed, it calls the exiting thread's fiber-local callbacks. */
static void WINAPI pass_on_process_end(void *unused) {
    (void)unused;
    if (!RtlDllShutdownInProgress()) return;
    for (PIMAGE_TLS_CALLBACK *each = (PIMAGE_TLS_CALLBACK *)_tls_used.AddressOfCallBacks; *each; each++)
        (*each)(&__ImageBase, DLL_PROCESS_DETACH, NULL);
}

static void NTAPI await_process_end(void *module, DWORD event, void *unused) {
    static DWORD slot;
    (void)unused;
    if (module != GetModuleHandleW(NULL)) return;
    if (event == DLL_PROCESS_ATTACH) slot = FlsAlloc(pass_on_process_end);
    if (event == DLL_PROCESS_ATTACH || event == DLL_THREAD_ATTACH) FlsSetValue(slot, module);
}

__attribute__((section(".CRT$XLF"), used)) static const PIMAGE_TLS_CALLBACK on_loader_event = await_process_end;

/* A library to preload that fails rangemark's system calls and allocations, and nobody else's.
 *
 * It stands in for functions of the C library. A call is rangemark's if it returns into one of its libraries or,
 * with FAULT_IN_PROGRAM, into the executable. Such calls are numbered from 1, across threads and forks.
 *
 *   FAULT_KIND   "call" or "allocation": what is numbered
 *   FAULT_AT     the number of the one that fails; 0 for none
 *   FAULT_ONWARD if set, so do all later ones, except those on stderr, without which nothing could be said
 *   FAULT_LOG    a file of zeros, which gets a line for each: name, failed, on stderr, hash of its call stack
 *
 * The stand-ins take and give whole registers, so that they need no prototypes. That is also why each has a C name
 * that differs from its symbol. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum { LOG_BYTES = 1 << 24, NO_FILE = -1 };
/* How many frames tell one place from another. Allocations come from too many places to use all of them. */
enum { CALL_FRAMES = 100, ALLOCATION_FRAMES = 14 };

static struct {
    atomic_long numbered, logged;
} *shared;
static char *log_text;
static long fault_at;
static bool onward, of_allocations;
static struct stat stderr_at_start;

/* This runs at rangemark's first call, which may come before this library's constructors would. */
static void set_up(void) {
    int file = open(getenv("FAULT_LOG"), O_RDWR);
    log_text = mmap(NULL, LOG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (log_text == MAP_FAILED || shared == MAP_FAILED) abort();
    fault_at = atol(getenv("FAULT_AT"));
    onward = getenv("FAULT_ONWARD");
    of_allocations = strcmp(getenv("FAULT_KIND"), "allocation") == 0;
    fstat(STDERR_FILENO, &stderr_at_start);
}

static bool is_ours(void *caller) {
    struct dl_find_object object;
    if (_dl_find_object(caller, &object) != 0) return false;
    const char *path = object.dlfo_link_map->l_name;
    return *path ? strstr(path, "/librangemark_") != NULL : getenv("FAULT_IN_PROGRAM") != NULL;
}

static bool is_stderr(int file) {
    struct stat status;
    return file >= 0 && fstat(file, &status) == 0 && status.st_ino == stderr_at_start.st_ino &&
           status.st_dev == stderr_at_start.st_dev;
}

struct stack {
    unsigned long hash;
    int depth;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *data) {
    struct stack *stack = data;
    stack->hash = stack->hash * 1000003 + _Unwind_GetIP(frame);
    return ++stack->depth < (of_allocations ? ALLOCATION_FRAMES : CALL_FRAMES) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Numbers and logs a call if it is rangemark's, and tells whether it is to fail. */
static bool fails(void *caller, bool is_allocation, const char *name, int file) {
    if (!is_ours(caller)) return false;
    int saved = errno;
    if (!shared) set_up();
    bool failed = false;
    if (is_allocation == of_allocations) {
        long number = ++shared->numbered;
        bool on_stderr = is_stderr(file);
        failed = fault_at && (onward ? number >= fault_at && !on_stderr : number == fault_at);
        struct stack stack = {0};
        if (!fault_at) _Unwind_Backtrace(add_frame, &stack);
        char line[80];
        int length = snprintf(line, sizeof line, "%s %d %d %lx\n", name, failed, on_stderr, stack.hash);
        long offset = atomic_fetch_add(&shared->logged, length);
        if (offset + length > LOG_BYTES) abort();
        memcpy(log_text + offset, line, length);
    }
    errno = saved;
    return failed;
}

#define CALLER __builtin_return_address(0)
#define ARGUMENTS long a, long b, long c, long d, long e, long f, long g
#define FORWARD(symbol)                                \
    static long (*real)(ARGUMENTS);                    \
    if (!real) real = dlsym(RTLD_NEXT, #symbol);       \
    return real(a, b, c, d, e, f, g)

/* A single fault is an accident. A lasting one is something that has run out, which callers may treat differently. */
#define ERROR(when_lasting) (onward ? when_lasting : EIO)

/* `file` is the descriptor among the arguments, and `failure` sets errno and gives the result. */
#define STAND_IN(symbol, is_allocation, file, failure)                   \
    long stand_in_##symbol(ARGUMENTS) __asm__(#symbol);                  \
    long stand_in_##symbol(ARGUMENTS) {                                  \
        if (fails(CALLER, is_allocation, #symbol, file)) return failure; \
        FORWARD(symbol);                                                 \
    }
#define CALL(symbol, error) STAND_IN(symbol, false, NO_FILE, (errno = error, -1))
#define CALL_ON_FILE(symbol, error) STAND_IN(symbol, false, a, (errno = error, -1))
#define CALL_GIVING_POINTER(symbol, error) STAND_IN(symbol, false, NO_FILE, (errno = error, 0))

CALL(mmap, ENOMEM)
CALL(mmap64, ENOMEM)
CALL(mremap, ENOMEM)
CALL(mprotect, ENOMEM)
CALL(munmap, ENOMEM)
CALL(madvise, ENOMEM)
CALL(open, ERROR(EMFILE))
CALL(open64, ERROR(EMFILE))
CALL(access, EIO)
CALL(stat, EIO)
CALL(stat64, EIO)
CALL(statx, EIO)
CALL(rename, ERROR(ENOSPC))
CALL(unlink, EIO)
CALL(uname, EPERM)
CALL(prctl, EPERM)
CALL(getrlimit, EPERM)
CALL(setrlimit, EPERM)
CALL(getrandom, EIO)
CALL(fork, EAGAIN)
CALL(waitpid, EPERM)
CALL_ON_FILE(fstatat, EIO)
CALL_ON_FILE(fstat, EIO)
CALL_ON_FILE(fstat64, EIO)
CALL_ON_FILE(read, EIO)
CALL_ON_FILE(pread64, EIO)
CALL_ON_FILE(write, ERROR(ENOSPC))
CALL_ON_FILE(lseek64, EIO)
CALL_ON_FILE(flock, ENOLCK)
CALL_ON_FILE(ioctl, EIO)
CALL_ON_FILE(dup, EMFILE)
CALL_ON_FILE(dup2, EMFILE)
CALL_GIVING_POINTER(opendir, ERROR(EMFILE))
CALL_GIVING_POINTER(readdir64, EIO)
CALL_GIVING_POINTER(realpath, EIO)
STAND_IN(isatty, false, a, (errno = EIO, 0))
STAND_IN(poll, false, ((struct pollfd *)a)->fd, (errno = ENOMEM, -1))
STAND_IN(pthread_create, false, NO_FILE, EAGAIN)

/* These allocate inside the C library. */
STAND_IN(pthread_key_create, true, NO_FILE, EAGAIN)
STAND_IN(pthread_setspecific, true, NO_FILE, ENOMEM)
STAND_IN(__register_atfork, true, NO_FILE, ENOMEM)
STAND_IN(__cxa_atexit, true, NO_FILE, -1)
STAND_IN(posix_memalign, true, NO_FILE, ENOMEM)

/* `dlsym` may allocate, so these go to glibc's other names for them. */
#define ALLOCATOR(symbol)                                                       \
    long __libc_##symbol(long, long), stand_in_##symbol(long, long) __asm__(#symbol); \
    long stand_in_##symbol(long a, long b) {                                    \
        if (fails(CALLER, true, #symbol, NO_FILE)) return errno = ENOMEM, 0;    \
        return __libc_##symbol(a, b);                                           \
    }
ALLOCATOR(malloc)
ALLOCATOR(calloc)
ALLOCATOR(realloc)

/* The error of a raw system call, or 0 for one that the kernel never refuses. */
static int error_of(long number) {
    switch (number) {
    case SYS_gettid: case SYS_getpid: case SYS_futex: case SYS_nanosleep: case SYS_sched_yield:
    case SYS_rt_sigprocmask: case SYS_rt_sigpending: case SYS_rt_sigtimedwait:
        return 0;
    case SYS_openat: case SYS_fcntl: return ERROR(EMFILE);
    case SYS_pwritev: case SYS_pwrite64: case SYS_fallocate: case SYS_ftruncate: case SYS_mkdirat:
        return ERROR(ENOSPC);
    case SYS_mmap: case SYS_mremap: case SYS_madvise: case SYS_clone: return ENOMEM;
    default: return EIO;
    }
}

long stand_in_syscall(ARGUMENTS) __asm__("syscall");
long stand_in_syscall(ARGUMENTS) {
    char name[24] = "syscall-000";
    name[8] += a / 100 % 10, name[9] += a / 10 % 10, name[10] += a % 10;
    int file = a == SYS_write ? b : a == SYS_ppoll && b ? ((struct pollfd *)b)->fd : NO_FILE;
    if (error_of(a) && fails(CALLER, false, name, file)) return errno = error_of(a), -1;
    FORWARD(syscall);
}

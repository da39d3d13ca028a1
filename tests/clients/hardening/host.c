/* A program that does to its tracer what long production jobs do. It annotates through roctx, checks that no
 * annotation changes errno, and prints how many ranges it made. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "../scenario.h"

int roctxRangePushA(const char *);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t);

/* Enough to fill every size of buffer, and drain the largest a few times. */
#define MANY 100000

/* Shared with forked children. */
static atomic_long *emitted;

__attribute__((constructor)) static void share(void) {
    emitted = mmap(NULL, sizeof *emitted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void ranges(const char *name, long count) {
    atomic_fetch_add(emitted, count);
    while (count--) {
        errno = EDOM;
        roctxRangePushA(name), roctxRangePop();
        CHECK(errno == EDOM);
    }
}

static void *some(void *unused) { return ranges("thread", 10), NULL; }

static void *lots(void *unused) { return ranges("thread", MANY), NULL; }

/* Also checks that no signal was left blocked or pending. */
static void finish(void) {
    sigset_t set;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0 && sigisemptyset(&set));
    printf("%ld\n", *emitted);
    exit(5);
}

static void work_and_finish(void) {
    ranges("work", MANY), on_threads(3, lots), ranges("late name", 10);
    finish();
}

static void limit(int resource, rlim_t value) { CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0); }

SCENARIO(plain) { work_and_finish(); }

SCENARIO(brief) { ranges("work", 10), finish(); }

SCENARIO(file_size) { limit(RLIMIT_FSIZE, number(0)), work_and_finish(); }

SCENARIO(fill_disk) {
    static char junk[4096];
    ranges("before", number(1));
    for (int file = creat(arguments[0], 0600); write(file, junk, sizeof junk) > 0;) continue;
    work_and_finish();
}

static void use_all_descriptors(void) {
    limit(RLIMIT_NOFILE, 32);
    while (dup(1) >= 0) continue;
}

SCENARIO(no_descriptors_at_first) {
    use_all_descriptors();
    ranges("before", 5000);
    close(31), close(30);
    work_and_finish();
}

SCENARIO(no_descriptors_until_exit) {
    use_all_descriptors();
    ranges("before", 5001);
    close(31);
    finish();
}

SCENARIO(no_descriptors_later) {
    ranges("before", 10);
    use_all_descriptors();
    work_and_finish();
}

SCENARIO(ours_closed_and_none_left) {
    roctxRangePushA("outer"), ++*emitted;
    CHECK(close_range(3, ~0u, 0) == 0);
    use_all_descriptors();
    ranges("without", MANY);
    close(31);
    ranges("with", MANY);
    roctxRangePop();
    finish();
}

SCENARIO(change_folder) {
    ranges("before", 10);
    CHECK(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0 && close_range(3, ~0u, 0) == 0);
    if (fork() == 0) ranges("child", 10), _exit(0);
    wait(NULL);
    work_and_finish();
}

/* The program's own file takes every number that the tracer might have had. */
SCENARIO(reuse_descriptors) {
    for (int round = 0; round < 3; round++) {
        ranges("before", MANY);
        CHECK(close_range(3, ~0u, 0) == 0);
        int last = 0;
        while (last < 100 + round) CHECK((last = open("own", O_RDWR | O_CREAT, 0600)) > 0);
        ranges("after", MANY), on_threads(2, lots);
        struct stat own;
        for (int file = 3; file <= last; file++) CHECK(fstat(file, &own) == 0 && own.st_size == 0);
    }
    finish();
}

SCENARIO(stderr_closed) {
    close(2);
    ranges("before", 10);
    CHECK(open("own", O_RDWR | O_CREAT, 0600) == 2);
    ranges("work", MANY);
    CHECK(lseek(2, 0, SEEK_END) == 0);
    finish();
}

/* The process's first range, and then a warning, on the smallest stack that a thread can have. */
SCENARIO(small_stack) {
    pthread_t thread;
    pthread_attr_t smallest;
    pthread_attr_init(&smallest);
    CHECK(pthread_attr_setstacksize(&smallest, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &smallest, lots, NULL) == 0 && pthread_join(thread, NULL) == 0);
    finish();
}

static atomic_int stop;

static void *new_names(void *index) {
    char name[32];
    for (long i = 0; !stop; i++) snprintf(name, sizeof name, "name %ld %ld", (long)index, i % 3000), ranges(name, 1);
    return NULL;
}

static pid_t raw_clone(void) { return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

/* The first way runs the handlers of pthread_atfork, and is the only one that macOS has. */
static void fork_in_turn(int ways) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++) pthread_create(&threads[i], NULL, new_names, (void *)i);
    roctxRangePushA("parent"), ++*emitted;
    for (int i = 0, status; i < 30; i++) {
        ranges("inherited name", 1);
        if ((pid_t(*[])(void)){fork, _Fork, raw_clone}[i % ways]() == 0) {
            ranges("inherited name", 500), ranges("own name", 500);
            roctxRangePop();
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    roctxRangePop();
    stop = 1;
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    finish();
}

SCENARIO(forks) { fork_in_turn(1); }
SCENARIO(raw_forks) { fork_in_turn(3); }

SCENARIO(execs) {
    ranges("before exec", 1000);
    roctxRangePushA("open at exec");
    execl("/proc/self/exe", "host", "brief", NULL);
}

/* The request is pending during start-up, name writes and drains, and must wait for the program's own point. */
static void *cancelled(void *unused) {
    pthread_cancel(pthread_self());
    ranges("cancelled", MANY);
    stop = 1;
    pthread_testcancel();
    abort();
}

SCENARIO(cancellation) {
    on_threads(1, cancelled);
    CHECK(stop);
    finish();
}

static void on_timer(int signal) {
    int saved = errno;
    ranges("handler", 1);
    errno = saved, stop++;
}

SCENARIO(signals) {
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (stop < number(0)) ranges("work", 1000);
    signal(SIGALRM, SIG_IGN);
    finish();
}

SCENARIO(deleted) {
    ranges("before", 10);
    CHECK(system("rm -r trace") == 0);
    ranges("work", number(0));
    finish();
}

SCENARIO(short_threads) {
    for (long i = 0; i < number(0); i++) on_threads(1, some);
    finish();
}

static pthread_barrier_t all_started;

static void *stay(void *unused) {
    some(NULL);
    pthread_barrier_wait(&all_started);
    return NULL;
}

SCENARIO(live_threads) {
    pthread_barrier_init(&all_started, NULL, number(0));
    on_threads(number(0), stay);
    finish();
}

static long count_mappings(void) {
    long lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) lines += letter == '\n';
    return fclose(maps), lines;
}

static void *stay_and_count(void *index) {
    stay(NULL);
    if (index == 0) dprintf(2, "%ld\n", count_mappings());
    pthread_barrier_wait(&all_started);
    return NULL;
}

/* Prints on stderr how many mappings the process has while all its threads live. */
SCENARIO(mappings) {
    pthread_barrier_init(&all_started, NULL, number(0));
    on_threads(number(0), stay_and_count);
    finish();
}

static void *stay_busy(void *unused) {
    ranges("thread", number(1));
    pthread_barrier_wait(&all_started);
    return NULL;
}

SCENARIO(busy_threads) {
    pthread_barrier_init(&all_started, NULL, number(0));
    on_threads(number(0), stay_busy);
    finish();
}

/* A server that starts as root. Its first argument is how many ranges the master makes; the second says what else
 * each worker does before it gives up root. A worker makes one range more that stays open until stdin closes. */
SCENARIO(prefork) {
    ranges("master", number(0));
    for (int i = 0; i < 3; i++) {
        if (fork() != 0) continue;
        if (strcmp(arguments[1], "close") == 0) CHECK(close_range(3, ~0u, 0) == 0);
        if (strcmp(arguments[1], "chroot") == 0) CHECK(chroot("jail") == 0);
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
        char name[] = {'w', '0' + i, 0}, letter;
        ranges(name, MANY), on_threads(2, some);
        roctxRangePushA("waiting"), ++*emitted;
        if (strcmp(arguments[1], "wait") == 0) CHECK(write(2, "w", 1) == 1);
        while (read(0, &letter, 1) == 1) ranges("after letter", 1), CHECK(write(2, "l", 1) == 1);
        roctxRangePop();
        _exit(0);
    }
    for (int status; wait(&status) > 0;) CHECK(status == 0);
    ranges("master", number(0));
    finish();
}

static void *leave_open(void *unused) { return roctxRangePushA("left open"), NULL; }

/* In a pid namespace of its own: three threads, then three processes, that all get the id 100. */
SCENARIO(reused_ids) {
    for (int i = 0; i < 6; i++) {
        usleep(20000);
        int next = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        CHECK(write(next, "99", 2) == 2 && close(next) == 0);
        if (i < 3) on_threads(1, leave_open);
        else if (fork() == 0) leave_open(NULL), _exit(0);
        wait(NULL);
    }
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Prints the clock around each end of one range, then dies in the way that it is told. */
SCENARIO(sudden_end) {
    roctxRangePushA("open");
    ranges("ended", number(0));
    long before = now(), begun = (roctxRangePushA("timed"), now());
    usleep(number(1));
    long ending = now(), after = (roctxRangePop(), now());
    dprintf(1, "%ld %ld %ld %ld\n", before, begun, ending, after);
    limit(RLIMIT_CORE, 0);
    if (number(2)) raise(number(2));
    _exit(0);
}

SCENARIO(deep) {
    for (long i = 0; i < number(0); i++) roctxRangePushA("deep"), ++*emitted;
    ranges("bottom", 10);
    for (long i = 1; i < number(0); i++) roctxRangePop();
    ranges("second level", MANY);
    roctxRangePop();
    finish();
}

/* Obeys one letter at a time, and repeats it when done. */
SCENARIO(obedient) {
    for (char letter; read(0, &letter, 1) == 1; CHECK(write(1, &letter, 1) == 1)) ranges((char[]){letter, 0}, 1);
}

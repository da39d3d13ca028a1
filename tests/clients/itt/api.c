/* The ITT calls that no packaged client makes, and the ways in which clients get it wrong. */
#define _GNU_SOURCE
#define INTEL_ITTNOTIFY_API_PRIVATE /* for the overlapped _ex forms */
#include <dlfcn.h>
#include <ittnotify.h>
#include <stdint.h>
#include <sys/resource.h>
#include <wchar.h>

#include "../scenario.h"

#define DOMAIN (__itt_domain_create("test"))
#define S(text) (__itt_string_handle_create(text))
#define ID(n) __itt_id_make((void *)1, n)

static void begin(const char *name) {
    __itt_domain *domain = DOMAIN;
    __itt_task_begin(domain, __itt_null, __itt_null, S(name));
}

static void end(void) {
    __itt_domain *domain = DOMAIN;
    __itt_task_end(domain);
}

static void task(const char *name) { begin(name), end(); }

SCENARIO(late_handles) {
    begin("Hello");
    begin("World");
    __itt_domain *late = __itt_domain_create("late");
    __itt_task_begin(late, __itt_null, __itt_null, S("World"));
    __itt_counter_inc(__itt_counter_create("count", "late"));
    __itt_task_end(late);
    end(), end();
}

SCENARIO(only_handles) {
    __itt_api_version();
    CHECK(DOMAIN != NULL && S("name") != NULL && __itt_counter_create("count", NULL) != NULL);
}

SCENARIO(crossing_domains) {
    __itt_domain *other = __itt_domain_create("other");
    begin("A");
    __itt_task_begin(other, __itt_null, __itt_null, S("B"));
    end();
    task("C");
    __itt_task_end(other);
}

static void *end_a(void *unused) {
    __itt_domain *domain = DOMAIN;
    __itt_task_end_overlapped(domain, ID(1));
    return NULL;
}

SCENARIO(overlapping) {
    __itt_domain *domain = DOMAIN;
    __itt_task_begin_overlapped(domain, ID(1), __itt_null, S("A"));
    __itt_task_begin_overlapped(domain, ID(2), __itt_null, S("B"));
    for (int scope = __itt_scope_global; scope <= __itt_scope_task; scope++)
        __itt_marker(domain, __itt_null, S("marker"), scope);
    on_threads(1, end_a);
    __itt_marker(domain, __itt_null, S("between"), __itt_scope_global);
    __itt_task_end_overlapped(domain, ID(2));
}

void exported_function(void) {}

SCENARIO(regions_and_frames) {
    __itt_domain *domain = DOMAIN;
    __itt_region_begin(domain, ID(1), __itt_null, S("region"));
    __itt_region_begin(domain, ID(1), __itt_null, S("ignored"));
    __itt_region_begin(domain, __itt_null, __itt_null, S("outer"));
    __itt_region_begin(domain, __itt_null, __itt_null, S("inner"));
    __itt_region_end(domain, __itt_null);
    __itt_region_end(domain, ID(1));
    __itt_region_end(domain, __itt_null);

    __itt_id id = ID(7);
    __itt_frame_begin_v3(domain, NULL);
    __itt_frame_begin_v3(domain, NULL);
    __itt_frame_end_v3(domain, NULL);
    __itt_frame_begin_v3(domain, &id);
    __itt_frame_begin_v3(domain, &id);
    __itt_frame_end_v3(domain, NULL);
    __itt_timestamp now = __itt_get_timestamp();
    __itt_frame_submit_v3(domain, NULL, now, now + 1234);

    __itt_event event = __itt_event_create("event and more", 5), never = __itt_event_create("never ends", 10);
    CHECK(__itt_event_start(event) == 0 && __itt_event_end(event) == 0 && __itt_event_start(never) == 0);
    __itt_task_begin_fn(domain, __itt_null, __itt_null, exported_function);
    end();
}

SCENARIO(counters) {
    __itt_counter early = __itt_counter_create("early", "test");
    __itt_domain *domain = DOMAIN;
    __itt_counter_inc(early);
    __itt_counter_inc_delta(__itt_counter_create("early", "test"), 10);
    __itt_pause();
    __itt_counter_dec(early);
    __itt_resume();
    __itt_counter_dec_delta(early, 3);
    __itt_counter_destroy(early);
#define TYPED(type, c_type, value) \
    __itt_counter_set_value(__itt_counter_create_typed(#type, NULL, __itt_metadata_##type), &(c_type){value})
    TYPED(u64, uint64_t, UINT64_MAX);
    TYPED(s64, int64_t, INT64_MIN);
    TYPED(u32, uint32_t, UINT32_MAX);
    TYPED(s32, int32_t, -32);
    TYPED(u16, uint16_t, UINT16_MAX);
    TYPED(s16, int16_t, -16);
    TYPED(float, float, 0.5);
    TYPED(double, double, 0.1);
    __itt_counter_set_value_v3(__itt_counter_create_v3(domain, "v3", __itt_metadata_s32), &(int32_t){3});
    __itt_counter_inc_v3(domain, S("named"));
    __itt_counter_inc_delta_v3(domain, S("named"), 5);
    __itt_counter_dec_v3(domain, S("named"));
    __itt_counter_dec_delta_v3(domain, S("named"), 2);
}

SCENARIO(metadata) {
    __itt_domain *domain = DOMAIN;
    /* As the very first call, this arrives with garbage for its arguments. */
    __itt_formatted_metadata_add(domain, S("%s %s %s"), "a", "b", "c");
    begin("task");
    __itt_task_begin_overlapped(domain, ID(1), __itt_null, S("overlapped"));
    __itt_metadata_add(domain, __itt_null, S("one"), __itt_metadata_s32, 1, &(int32_t){-1});
    __itt_metadata_add(domain, __itt_null, S("many"), __itt_metadata_double, 2, ((double[]){1.5, 2}));
    __itt_metadata_str_add(domain, ID(1), S("text"), "cut here", 3);
    __itt_metadata_str_add_with_scope(domain, __itt_scope_task, S("scoped"), "whole", -1);
    __itt_metadata_add_with_scope(domain, __itt_scope_global, S("global"), __itt_metadata_u16, 1, &(uint16_t){9});
    __itt_formatted_metadata_add(domain, S("mixed: %s %ls %d %u %hd %hu %ld %llu %f %.1lf %.2s %04x 100%%"), "s", L"漢",
                                 -1, 2u, (short)-3, (unsigned short)4, -5l, 6ull, 0.5, 8.25, "abc", 255);
    __itt_formatted_metadata_add(domain, S("floats=%g %g %g %g %g %g %g %g %g %g %d"), 1., 2., 3., 4., 5., 6., 7., 8.,
                                 9., 10., 11);
    int untouched = 7;
    __itt_formatted_metadata_add(domain, S("%d%n%s"), 1, &untouched, "x");
    CHECK(untouched == 7);
    __itt_formatted_metadata_add_overlapped(domain, ID(1), S("late %d %d %d %d %d %d %s"), 1, 2, 3, 4, 5, 6, "z");
    __itt_task_end_overlapped(domain, ID(1));
    end();
}

static void read_clock(__itt_clock_info *info, void *frequency) {
    info->clock_freq = *(uint64_t *)frequency;
    info->clock_base = 5000;
}

SCENARIO(clock_domains) {
    __itt_domain *domain = DOMAIN;
    uint64_t frequency = 1000000;
    __itt_clock_domain *clock = __itt_clock_domain_create(read_clock, &frequency);
    __itt_marker(domain, __itt_null, S("now"), __itt_scope_global);
    __itt_task_begin_ex(domain, clock, 4000, __itt_null, __itt_null, S("outer"));
    __itt_task_begin_fn_ex(domain, clock, 4100, __itt_null, __itt_null, exported_function);
    __itt_task_end_ex(domain, clock, 4300);
    __itt_task_end_ex(domain, clock, 4500);
    __itt_task_begin_overlapped_ex(domain, clock, 4600, ID(1), __itt_null, S("overlapped"));
    __itt_task_end_overlapped_ex(domain, clock, 4700, ID(1));
    __itt_marker_ex(domain, clock, 4800, __itt_null, S("marker"), __itt_scope_global);
    __itt_counter_set_value_ex(__itt_counter_create("counter", NULL), clock, 4900, &(uint64_t){1});
    frequency = 1000;
    __itt_clock_domain_reset();
    __itt_task_begin_ex(domain, clock, 5000, __itt_null, __itt_null, S("slower"));
    __itt_task_end_ex(domain, clock, 5002);
}

static void *name_twice(void *index) {
    __itt_thread_set_name(index ? "keeper" : "first");
    task(index ? "kept" : "renamed");
    return NULL;
}

static void *rename_while_paused(void *unused) {
    name_twice(NULL);
    __itt_pause();
    __itt_thread_set_name("second");
    __itt_resume();
    return NULL;
}

SCENARIO(thread_names) {
    name_twice((void *)1);
    on_threads(1, rename_while_paused);
}

/* Each library has its own copy of the static part. */
static void *function_of(int library, const char *name) {
    void *function = dlsym(dlopen(arguments[library], RTLD_NOW), name);
    CHECK(function != NULL);
    return function;
}

static void *pause_from_another_copy(void *unused) {
    ((void (*)(void))function_of(0, "library_pause"))();
    return NULL;
}

SCENARIO(starts_paused) {
    __itt_resume();
    begin("straddles pause");
    on_threads(1, pause_from_another_copy);
    task("hidden");
    end();
    begin("straddles resume");
    __itt_resume_scoped(__itt_collection_scope_offload);
    task("hidden");
    __itt_resume_scoped(__itt_collection_scope_host);
    begin("outer"), task("inner"), end();
    end();
    __itt_detach();
    __itt_resume();
    task("hidden");
}

static pthread_barrier_t barrier;
static void (*library_task[2])(const char *);

static void *first_call(void *index) {
    char name[32];
    snprintf(name, sizeof name, "thread %ld", (long)index);
    pthread_barrier_wait(&barrier);
    library_task[(long)index % 2](name);
    return NULL;
}

SCENARIO(first_calls_together) {
    for (int i = 0; i < 2; i++) {
        ((void (*)(void))function_of(i, "library_prepare"))();
        library_task[i] = function_of(i, "library_task");
    }
    pthread_barrier_init(&barrier, NULL, 16);
    on_threads(16, first_call);
}

SCENARIO(misuse) {
    __itt_domain *domain = DOMAIN;
    errno = EDOM;
    begin("good");
    __itt_task_begin(domain, __itt_null, __itt_null, NULL), end();
    task(""), task("\xff");
    __itt_task_end_overlapped(domain, ID(9));
    __itt_region_end(domain, ID(9));
    __itt_frame_end_v3(domain, NULL);
    __itt_counter_inc(NULL);
    CHECK(__itt_event_start(123456) != 0 && __itt_event_end(-5) != 0);
    end(), end();
    /* The Rust bindings pass a null domain straight through. */
    __itt_task_begin_ptr__3_0(NULL, __itt_null, __itt_null, S("no domain"));
    __itt_task_end_ptr__3_0(NULL);
    CHECK(errno == EDOM);
}

static void at_exit(void) { task("exit handler"), end(); }

static void at_thread_end(void *unused) { task("dying thread"); }

static void *dying(void *unused) {
    pthread_key_t key;
    pthread_key_create(&key, at_thread_end);
    pthread_setspecific(key, &key);
    task("thread");
    return NULL;
}

__attribute__((constructor)) static void before_main(void) {
    if (getenv("AT_ODD_TIMES")) atexit(at_exit), task("before main");
}

__attribute__((destructor)) static void after_main(void) {
    if (getenv("AT_ODD_TIMES")) task("destructor");
}

SCENARIO(odd_times) {
    on_threads(1, dying);
    begin("ends during exit");
}

static void add(__itt_id id, const char *key, int32_t value) {
    __itt_domain *domain = DOMAIN;
    __itt_metadata_add(domain, id, S(key), __itt_metadata_s32, 1, &value);
}

SCENARIO(metadata_by_id) {
    __itt_domain *domain = DOMAIN;
    __itt_task_begin(domain, ID(1), __itt_null, S("outer"));
    __itt_task_begin_fn(domain, ID(2), ID(1), exported_function);
    begin("inner");
    __itt_marker(domain, ID(3), S("first"), __itt_scope_task);
    __itt_marker(domain, ID(4), S("second"), __itt_scope_task);
    add(ID(1), "of outer", 1), add(ID(2), "of function", 2), add(ID(3), "of first", 3), add(__itt_null, "of inner", 4);
    end();
    /* A decorator gives one id to every call, the recursive ones too. */
    __itt_task_begin(domain, ID(1), __itt_null, S("again"));
    add(ID(1), "of again", 5);
    end(), end();
    add(ID(1), "of outer too", 6), add(ID(2), "too late", 7);
    __itt_marker(domain, ID(3), S("reused"), __itt_scope_task);
    add(ID(3), "of reused", 8);
    end();
}

SCENARIO(ticks) {
    __itt_domain *domain = DOMAIN;
    __itt_event tick = __itt_event_create("tick", 4), phase = __itt_event_create("phase", 5);
    begin("loop");
    __itt_event_start(phase);
    for (int i = 0; i < number(0); i++) __itt_event_start(tick), __itt_marker(domain, ID(i), S("marker"), 0);
    __itt_event_start(phase), __itt_event_end(phase), __itt_event_end(phase);
    end();
    __itt_pause(), __itt_event_start(tick), __itt_resume(), __itt_event_end(tick);
    task("after");
}

SCENARIO(stray_ends) {
    __itt_domain *domain = DOMAIN;
    __itt_id id = ID(1);
    __itt_frame_end_v3(domain, NULL), __itt_frame_end_v3(domain, &id), __itt_region_end(domain, id);
    CHECK(__itt_event_end(__itt_event_create("event", 5)) == 0);
    __itt_frame_begin_v3(domain, NULL), __itt_frame_end_v3(domain, NULL), __itt_frame_end_v3(domain, NULL);
}

SCENARIO(counter_signs) {
    __itt_counter big = __itt_counter_create("big", "test");
    __itt_counter_set_value(big, &(uint64_t){INT64_MAX});
    __itt_counter_inc(big), __itt_counter_inc_delta(big, INT64_MAX);
    __itt_counter_dec(__itt_counter_create_typed("signed", "test", __itt_metadata_s64));
    __itt_counter_dec(__itt_counter_create_typed("narrow", "test", __itt_metadata_u16));
}

/* A handle for each request, and one made among them that is used only at the end. */
SCENARIO(distinct_names) {
    __itt_domain *domain = DOMAIN;
    __itt_string_handle *first = S("first"), *kept = NULL;
    char name[128];
    for (long i = 0; i < number(0); i++) {
        snprintf(name, sizeof name, "%0*ld", (int)number(1), i), task(name);
        if (i == number(2)) kept = S("kept");
    }
    /* The handles that last are found again. Number 0 was made before the collector was loaded. */
    for (long i = 1; i < number(0) / 4; i++) {
        snprintf(name, sizeof name, "%0*ld", (int)number(1), i);
        CHECK(S(name) == S(name));
    }
    __itt_task_begin(domain, __itt_null, __itt_null, first), end();
    __itt_task_begin(domain, __itt_null, __itt_null, kept), end();
}

/* Leaves itself this many KiB of address space once the collector is loaded, and then uses each sort of handle. */
SCENARIO(little_memory) {
    __itt_api_version();
    long pages;
    FILE *status = fopen("/proc/self/statm", "r");
    CHECK(fscanf(status, "%ld", &pages) == 1);
    rlim_t most = pages * sysconf(_SC_PAGESIZE) + (number(0) << 10);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) == 0);
    __itt_domain *domain = DOMAIN;
    for (int i = 0; i < 100; i++) task("work");
    __itt_counter_inc(__itt_counter_create("count", "test"));
    __itt_frame_begin_v3(domain, NULL), __itt_frame_end_v3(domain, NULL);
    __itt_event event = __itt_event_create("event", 5);
    __itt_event_start(event), __itt_event_end(event);
}

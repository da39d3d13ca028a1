/* rangemark: range and task annotations for C99 and C++11. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *   RANGEMARK_SCOPE("step");                         a range, to the end of the block
 *   rangemark_push("step"); rangemark_pop();         a range, to the matching pop on this thread
 *   rangemark_range r = rangemark_begin("step");     a range that may end out of order,
 *   rangemark_end(r);                                ... on the same thread
 *   rangemark_task t = rangemark_task_begin("job");  work that overlaps other work or changes thread
 *   RANGEMARK_GUARD(rangemark_task_enter(&t));       this thread's share of it
 *   rangemark_task_end(&t);
 *   rangemark_link l = rangemark_take_link();        what this thread is inside,
 *   RANGEMARK_GUARD(rangemark_link_enter(l));        ... as the cause of another thread's work
 *   rangemark_mark("retry");                         an instant
 *   rangemark_counter("queued", 7);                  a value over time
 *   rangemark_pause(); rangemark_resume(); rangemark_enabled(); rangemark_snapshot("why");
 *
 * Arguments may follow the name of a range, task or mark: rangemark_int("rows", n), and likewise rangemark_uint,
 * rangemark_float, rangemark_bool and rangemark_text. Text is copied, and in C++ may be a std::string or string_view.
 * Like the condition of an assert, a name and its arguments are evaluated only when tracing is on.
 *
 * Each macro that takes a name has a form with a domain first, as in RANGEMARK_SCOPE_IN("db", "scan").
 *
 *   -DRANGEMARK_DOMAIN='"db"'            the domain of the other forms
 *   -DRANGEMARK_DISABLE                  compiles everything out
 *   -DRANGEMARK_LIBRARY_PATH='"path"'    the last place to look for the library; "" for none
 *
 * There is nothing to link (but -ldl before glibc 2.34). As the program or library is loaded, a constructor looks at
 * the environment. Only if that asks for a trace or shows a profiler does it open the library, and keep a pointer to
 * its table of functions. Every annotation first tests that pointer. Names that end in an underscore are private. */
#ifndef RANGEMARK_H
#define RANGEMARK_H

#include <stddef.h>
#include <stdint.h>

#ifndef RANGEMARK_DOMAIN
#define RANGEMARK_DOMAIN ""
#endif

/* 0 is a range that has nothing to end, and a link that gives no cause. */
typedef uint64_t rangemark_range;
typedef uint64_t rangemark_link;

/* It may be moved by copying. All zeros is a task that has ended. */
typedef struct rangemark_task {
    uint64_t words_[6];
} rangemark_task;

#define RANGEMARK_SCOPE(...) RANGEMARK_SCOPE_IN(RANGEMARK_DOMAIN, __VA_ARGS__)
#define rangemark_begin(...) rangemark_begin_in(RANGEMARK_DOMAIN, __VA_ARGS__)
#define rangemark_push(...) rangemark_push_in(RANGEMARK_DOMAIN, __VA_ARGS__)
#define rangemark_task_begin(...) rangemark_task_begin_in(RANGEMARK_DOMAIN, __VA_ARGS__)
#define rangemark_mark(...) rangemark_mark_in(RANGEMARK_DOMAIN, __VA_ARGS__)
#define rangemark_counter(name, value) rangemark_counter_in(RANGEMARK_DOMAIN, name, value)

/* RANGEMARK_LAST_ is there because C99 wants an argument for each `...`. */
#define RANGEMARK_SCOPE_IN(domain, ...) RANGEMARK_GUARD(rangemark_begin_in(domain, __VA_ARGS__))
#define rangemark_begin_in(domain, ...) RANGEMARK_AT_(begin, (rangemark_range)0, domain, __VA_ARGS__, RANGEMARK_LAST_)
#define rangemark_push_in(domain, ...) RANGEMARK_AT_(push, (void)0, domain, __VA_ARGS__, RANGEMARK_LAST_)
#define rangemark_task_begin_in(domain, ...) \
    RANGEMARK_AT_(task_begin, RANGEMARK_NO_TASK_, domain, __VA_ARGS__, RANGEMARK_LAST_)
#define rangemark_mark_in(domain, ...) RANGEMARK_AT_(mark, (void)0, domain, __VA_ARGS__, RANGEMARK_LAST_)
#define rangemark_counter_in(domain, name, value) \
    RANGEMARK_AT_(counter, (void)0, domain, name, RANGEMARK_NUMBER_(value), RANGEMARK_LAST_)

#define rangemark_pop() RANGEMARK_CALL_(pop, (void)0, )
#define rangemark_task_enter(task) RANGEMARK_CALL_(task_enter, (rangemark_range)0, task)
#define rangemark_task_end(task) RANGEMARK_CALL_(task_end, (void)0, task)
#define rangemark_take_link() RANGEMARK_CALL_(take_link, (rangemark_link)0, )
#define rangemark_link_enter(link) RANGEMARK_CALL_(link_enter, (rangemark_range)0, link)
#define rangemark_pause() RANGEMARK_CALL_(set_paused, (void)0, 1)
#define rangemark_resume() RANGEMARK_CALL_(set_paused, (void)0, 0)
#define rangemark_enabled() RANGEMARK_CALL_(enabled, 0, )
#define rangemark_snapshot(reason) RANGEMARK_CALL_(snapshot, (void)0, RANGEMARK_STRING_(reason))

#define rangemark_int(key, value) RANGEMARK_ARG_(int, key, (int64_t)(value))
#define rangemark_uint(key, value) RANGEMARK_ARG_(uint, key, (uint64_t)(value))
#define rangemark_float(key, value) RANGEMARK_ARG_(float, key, (double)(value))
#define rangemark_bool(key, value) RANGEMARK_ARG_(bool, key, !!(value))
#define rangemark_text(key, value) RANGEMARK_ARG_(text, key, RANGEMARK_STRING_(value))

#ifdef __cplusplus
#define RANGEMARK_NO_TASK_ rangemark_task()
#else
#define RANGEMARK_NO_TASK_ ((rangemark_task){{0}})
#endif

#if defined(RANGEMARK_DISABLE) || !defined(__GNUC__) || !defined(__linux__) || !defined(__LP64__) \
    || defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)

/* Compiled out. What is given appears only under sizeof, so that it counts as used and is not evaluated. */
#define RANGEMARK_LAST_ 0
#define RANGEMARK_STRING_(text) sizeof((text))
#define RANGEMARK_NUMBER_(value) sizeof((value) + 0)
#define RANGEMARK_ARG_(type, key, value) (sizeof((key)) + sizeof(value))
#define RANGEMARK_AT_(function, off, domain, name, ...) \
    ((void)sizeof(rangemark_unused_(RANGEMARK_STRING_(name), __VA_ARGS__)), off)
#define RANGEMARK_CALL_(function, off, argument) ((void)sizeof(argument + 0), off)
#define RANGEMARK_GUARD(range) ((void)sizeof(range))
#define rangemark_end(range) ((void)sizeof(range))
int rangemark_unused_(size_t, ...);

#else

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

/* Where `rangemark sdk` put the library. */
#ifndef RANGEMARK_LIBRARY_PATH
#define RANGEMARK_LIBRARY_PATH "@LIBRARY@"
#endif

/* ---- The binary interface. A later release adds functions at the end of the table, and changes nothing else. ---- */

#define RANGEMARK_REVISION_ 1

typedef struct rangemark_string_ {
    const char *start;
    size_t length;
} rangemark_string_;

typedef struct rangemark_arg_ {
    rangemark_string_ key;
    uint64_t type; /* 0 int, 1 uint, 2 float, 3 bool, 4 text */
    uint64_t bits; /* the number, or the length of the text */
    const char *text;
} rangemark_arg_;

typedef struct rangemark_args_ {
    const rangemark_arg_ *start;
    size_t count;
} rangemark_args_;

/* Where an annotation stands. The library keeps its look-ups in `cache`, and no pointer to any of this. */
typedef struct rangemark_site_ {
    const void *cache[2];
    rangemark_string_ domain, file;
    uint32_t line, has_fixed_name;
} rangemark_site_;

typedef struct rangemark_interface_ {
    uint64_t revision;
    rangemark_range (*begin)(rangemark_site_ *, rangemark_string_, rangemark_args_);
    void (*end)(rangemark_range);
    void (*push)(rangemark_site_ *, rangemark_string_, rangemark_args_);
    void (*push_range)(rangemark_range);
    void (*pop)(void);
    rangemark_task (*task_begin)(rangemark_site_ *, rangemark_string_, rangemark_args_);
    rangemark_range (*task_enter)(const rangemark_task *);
    void (*task_end)(rangemark_task *);
    void (*mark)(rangemark_site_ *, rangemark_string_, rangemark_args_);
    void (*counter)(rangemark_site_ *, rangemark_string_, rangemark_args_);
    rangemark_link (*take_link)(void);
    rangemark_range (*link_enter)(rangemark_link);
    void (*set_paused)(int);
    int (*enabled)(void);
    void (*snapshot)(rangemark_string_);
} rangemark_interface_;

/* ---- Finding the library ---- */

#ifdef __cplusplus
extern "C" {
#endif

/* One of each for an executable or a shared library. Only its constructors write them. */
extern const rangemark_interface_ *rangemark_table_1_;
extern char rangemark_has_looked_1_;
__attribute__((weak, visibility("hidden"))) const rangemark_interface_ *rangemark_table_1_;
__attribute__((weak, visibility("hidden"))) char rangemark_has_looked_1_;

/* It gives a setuid program nothing. <stdlib.h> declares it only under _GNU_SOURCE. */
extern char *rangemark_getenv_(const char *) __asm__("secure_getenv");

#ifdef __cplusplus
}
#endif

static inline const char *rangemark_variable_(const char *name) {
    const char *value = rangemark_getenv_(name);
    return value ? value : "";
}

static inline int rangemark_is_asked_for_(void) {
    static const char *const signs[] = {
        "RANGEMARK", "INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH", "ROCP_TOOL_LIBRARIES",
        "ROCPROF_MARKER_API_TRACE", "ROCPROFILER_ROCTX_TRACE", "ROCTRACER_DOMAIN",
    };
    static const char *const preloaded[] = {"roctx", "rocprof", "omnitrace"};
    size_t index;
    if (__builtin_strcmp(rangemark_variable_("RANGEMARK"), "off") == 0) return 0;
    for (index = 0; index < sizeof signs / sizeof *signs; index++)
        if (*rangemark_variable_(signs[index])) return 1;
    for (index = 0; index < sizeof preloaded / sizeof *preloaded; index++)
        if (__builtin_strstr(rangemark_variable_("LD_PRELOAD"), preloaded[index])) return 1;
    return 0;
}

/* Gives the reason for a failure, or NULL. The library is never closed. */
static inline const char *rangemark_open_(void) {
    const char *chosen = rangemark_variable_("RANGEMARK_LIBRARY");
    const rangemark_interface_ *table;
    void *library;
    if (!dlsym(NULL, "dlopen")) return "the program is linked statically";
    library = dlopen(*chosen ? chosen : "librangemark_c.so", RTLD_NOW);
    if (!library && !*chosen && sizeof RANGEMARK_LIBRARY_PATH > 1) library = dlopen(RANGEMARK_LIBRARY_PATH, RTLD_NOW);
    if (!library) return dlerror();
    table = (const rangemark_interface_ *)dlsym(library, "rangemark_interface");
    if (!table) return dlerror();
    if (table->revision < RANGEMARK_REVISION_) return "the library is older than rangemark.h";
    rangemark_table_1_ = table;
    return NULL;
}

/* Its priority puts it before the constructors of C++ objects, which may annotate. */
__attribute__((constructor(101), cold)) static void rangemark_look_(void) {
    const int saved_errno = errno;
    const char *failure;
    if (rangemark_has_looked_1_) return;
    rangemark_has_looked_1_ = 1;
    failure = rangemark_is_asked_for_() ? rangemark_open_() : NULL;
    if (failure && __builtin_strcmp(rangemark_variable_("RANGEMARK_LOG"), "quiet") != 0)
        fprintf(stderr, "rangemark: annotations are off: %s; RANGEMARK_LIBRARY can name librangemark_c.so\n", failure);
    errno = saved_errno;
}

/* ---- What the macros expand to ---- */

#define RANGEMARK_INLINE_ static inline __attribute__((always_inline, unused))

/* It is a function so that no variable of ours appears under OpenMP's default(none). */
RANGEMARK_INLINE_ const rangemark_interface_ *rangemark_table_(void) { return rangemark_table_1_; }

RANGEMARK_INLINE_ rangemark_string_ rangemark_string_of_(const char *text) {
    const rangemark_string_ string = {text, text ? __builtin_strlen(text) : 0};
    return string;
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_arg_of_(rangemark_string_ key, uint64_t type, uint64_t bits, const char *text) {
    const rangemark_arg_ arg = {key, type, bits, text};
    return arg;
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_int_(rangemark_string_ key, int64_t value) {
    return rangemark_arg_of_(key, 0, (uint64_t)value, NULL);
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_uint_(rangemark_string_ key, uint64_t value) {
    return rangemark_arg_of_(key, 1, value, NULL);
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_float_(rangemark_string_ key, double value) {
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return rangemark_arg_of_(key, 2, bits, NULL);
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_bool_(rangemark_string_ key, int value) {
    return rangemark_arg_of_(key, 3, (uint64_t)value, NULL);
}

RANGEMARK_INLINE_ rangemark_arg_ rangemark_text_(rangemark_string_ key, rangemark_string_ value) {
    return rangemark_arg_of_(key, 4, value.length, value.start);
}

/* The array ends with RANGEMARK_LAST_. If that is all, the compiler can leave the array out. */
RANGEMARK_INLINE_ rangemark_args_ rangemark_args_of_(const rangemark_arg_ *array, size_t length) {
    const rangemark_args_ args = {length > 1 ? array : NULL, length - 1};
    return args;
}

RANGEMARK_INLINE_ void rangemark_end(rangemark_range range) {
    if (__builtin_expect(range != 0, 0) && rangemark_table_()) rangemark_table_()->end(range);
}

#define RANGEMARK_STRING_(text) rangemark_string_of_(text)
#define RANGEMARK_ARG_(type, key, value) rangemark_##type##_(rangemark_string_of_(key), value)
#define RANGEMARK_LAST_ rangemark_int("", 0)
/* 8 is the class of the floating types. */
#define RANGEMARK_NUMBER_(value) \
    (__builtin_classify_type(value) == 8 ? rangemark_float("", value) : rangemark_int("", value))

#define RANGEMARK_STATIC_SITE_(domain, is_fixed) \
    static rangemark_site_ rangemark_here_ = { \
        {NULL, NULL}, {"" domain, sizeof domain - 1}, {__FILE__, sizeof __FILE__ - 1}, __LINE__, is_fixed}

#define RANGEMARK_CALL_(function, off, ...) \
    (__builtin_expect(rangemark_table_() != NULL, 0) ? rangemark_table_()->function(__VA_ARGS__) : off)

/* It is one expression, so that a temporary string outlives the call. */
#define RANGEMARK_AT_(function, off, domain, name, ...) \
    RANGEMARK_CALL_(function, off, RANGEMARK_SITE_(domain, name), RANGEMARK_STRING_(name), RANGEMARK_ARGS_(__VA_ARGS__))

#define RANGEMARK_JOIN_(first, second) first##second
#define RANGEMARK_GUARD_ON_(line) RANGEMARK_JOIN_(rangemark_guard_, line)

/* A site keeps its name only if that is a literal. __builtin_constant_p is asked where a constant is required: anywhere
 * else it would also hold for a parameter that is inlined, whose copies share the site. */
#ifdef __cplusplus

extern "C++" {

template <bool truth> struct rangemark_constant_ {
    static const bool value = truth;
};

template <class Text>
RANGEMARK_INLINE_ auto rangemark_string_of_(const Text &text) -> decltype(rangemark_string_{text.data(), text.size()}) {
    return {text.size() ? text.data() : "", text.size()};
}

template <size_t length> RANGEMARK_INLINE_ rangemark_args_ rangemark_args_of_(const rangemark_arg_ (&array)[length]) {
    return rangemark_args_of_(array, length);
}

}

#define RANGEMARK_SITE_IF_(domain, is_fixed) [] { RANGEMARK_STATIC_SITE_(domain, is_fixed); return &rangemark_here_; }()
#define RANGEMARK_SITE_(domain, name) \
    (rangemark_constant_<__builtin_constant_p(name)>::value ? RANGEMARK_SITE_IF_(domain, 1) : RANGEMARK_SITE_IF_(domain, 0))
#define RANGEMARK_ARGS_(...) rangemark_args_of_({__VA_ARGS__})
#define RANGEMARK_GUARD(range) ::rangemark::guard RANGEMARK_GUARD_ON_(__LINE__){range}

#else

RANGEMARK_INLINE_ void rangemark_leave_(const rangemark_range *range) { rangemark_end(*range); }

#define RANGEMARK_SITE_(domain, name) \
    __extension__({ RANGEMARK_STATIC_SITE_(domain, (uint32_t)__builtin_constant_p(name)); &rangemark_here_; })
#define RANGEMARK_ARGS_(...) \
    rangemark_args_of_((const rangemark_arg_[]){__VA_ARGS__}, \
                       sizeof((rangemark_arg_[]){__VA_ARGS__}) / sizeof(rangemark_arg_))
#define RANGEMARK_GUARD(range) \
    __attribute__((cleanup(rangemark_leave_), unused)) const rangemark_range RANGEMARK_GUARD_ON_(__LINE__) = range

#endif
#endif

#ifdef __cplusplus
namespace rangemark {

/* Ends a range when it is destroyed, also by an exception: rangemark::guard load{rangemark_begin("load")}; */
class guard {
  public:
    explicit guard(rangemark_range range) noexcept : range_(range) {}
    guard(guard &&other) noexcept : range_(other.range_) { other.range_ = 0; }
    guard(const guard &) = delete;
    guard &operator=(const guard &) = delete;
    ~guard() { rangemark_end(range_); }

  private:
    rangemark_range range_;
};

}
#endif

#endif

// The simulated device behind driver.cpp. It has no thread: each call first works out what has happened by now.
//
// A queue starts its commands in order. Unless a list is in-order, its commands overlap, and only a barrier or a
// wait holds the next one back. Queues overlap. The clock's low 32 bits wrap soon after its first use.
#pragma once

#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <string>
#include <time.h>
#include <vector>

constexpr uint64_t HZ = 12000048, LOW_32 = 0xffffffff, LOW_36 = 0xfffffffff, NEVER = ~0ull;
constexpr uint64_t FIRST_TICK = (3ull << 32) - HZ / 4, LATENCY = 240;

[[noreturn]] inline void misuse(const char *what) {
    fprintf(stderr, "test driver: %s\n", what);
    abort();
}

inline uint64_t host_ns() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

inline uint64_t tick_at(uint64_t ns) {
    static uint64_t first_ns = ns;
    return FIRST_TICK + uint64_t(__uint128_t(ns - first_ns) * HZ / 1000000000);
}

// Objects are never freed, so that any later use is caught.
struct Object {
    Object *owner = nullptr;
    bool alive = true;
    int children = 0;
    int users = 0;  // Submitted commands that refer to it.
};

struct Pool : Object {
    uint32_t flags, count;
    bool counter_based;
};

struct Event : Object {
    bool timestamps = false, counter_based = false, signalled = false;
    uint32_t counter_flags = 0;
    // An ordinary event is made counter-based on an in-order immediate list, until the host resets it. One that
    // has been on any other list, or reset on a list, never is.
    bool converted = false, stays_ordinary = false;
    bool follows_kernel = false;
    int signals_to_come = 0, resets_to_come = 0;
    ze_kernel_timestamp_result_t times{};

    bool ready() const { return signalled && !(counter_based && signals_to_come); }
    bool awaits_times() const { return (counter_based || converted) && timestamps && signals_to_come; }
};

// Wrong answers that real devices have given, chosen by a kernel's second argument.
enum Quirk : uint64_t { HONEST, ENDS_BEFORE_START, STARTS_BEFORE_SUBMISSION, ALL_ZERO };

struct Command {
    std::string name;  // Named commands go to the log.
    uint64_t ticks = 1;
    Quirk quirk = HONEST;
    bool kernel = false, barrier = false, in_order = false;
    Event *signal = nullptr, *reset = nullptr;
    std::vector<Event *> waits, reads;
    std::function<void(uint64_t tick)> effect;
    Object *list = nullptr;
    uint64_t submitted = 0, start = 0;

    void count_uses(int change) {
        for (auto *events : {&waits, &reads})
            for (Event *event : *events) event->users += change;
        if (signal) signal->users += change, signal->signals_to_come += change;
        if (reset) reset->users += change, reset->resets_to_come += change;
        if (list) list->users += change;
    }
};

struct Engine {
    int number;
    std::deque<Command> waiting;
    std::vector<Command> running;

    bool idle() const { return waiting.empty() && running.empty(); }
};

struct Device {
    std::vector<Engine *> engines;
    uint64_t clock = 0;
    // One line for each named command: engine, start tick, length in ticks, name.
    FILE *log = getenv("TEST_DRIVER_LOG") ? fopen(getenv("TEST_DRIVER_LOG"), "a") : nullptr;

    Engine *add_engine() {
        engines.push_back(new Engine{int(engines.size()), {}, {}});
        return engines.back();
    }

    void submit(Engine *engine, Command command) {
        command.submitted = tick_at(host_ns());
        command.count_uses(+1);
        engine->waiting.push_back(std::move(command));
    }

    uint64_t next_start(const Engine &engine) const {
        if (engine.waiting.empty()) return NEVER;
        const Command &next = engine.waiting.front();
        for (const Command &other : engine.running)
            if (other.barrier || next.barrier || next.in_order || other.list != next.list) return NEVER;
        for (Event *event : next.waits)
            if (!event->signalled) return NEVER;
        return std::max(clock + 1, next.submitted + LATENCY);
    }

    void finish(Command &command, int engine) {
        uint64_t start = command.start, end = start + command.ticks;
        if (command.effect) command.effect(end);
        if (command.reset) command.reset->signalled = false, command.reset->times = {{1, 1}, {1, 1}};
        if (log && !command.name.empty()) {
            fprintf(log, "%d %lu %lu %s\n", engine, start, command.ticks, command.name.c_str());
            fflush(log);
        }
        if (command.quirk == ENDS_BEFORE_START) std::swap(start, end);
        if (command.quirk == STARTS_BEFORE_SUBMISSION) start = command.submitted - HZ / 10, end = start + command.ticks;
        if (command.quirk == ALL_ZERO) start = end = 0;
        if (Event *event = command.signal) {
            event->signalled = true;
            // The context's clock is another one, so a tracer that reads it gets wrong times.
            if (event->timestamps) event->times = {{start & LOW_32, end & LOW_32}, {7, 7 + command.ticks / 2}};
        }
        command.count_uses(-1);
    }

    // Starts and ends commands, earliest first, up to the present.
    void catch_up() {
        if (std::all_of(engines.begin(), engines.end(), [](Engine *engine) { return engine->idle(); })) return;
        for (uint64_t now = tick_at(host_ns());;) {
            uint64_t when = NEVER;
            Engine *where = nullptr;
            int ending = -1;
            for (Engine *engine : engines) {
                for (size_t i = 0; i < engine->running.size(); i++)
                    if (uint64_t end = engine->running[i].start + engine->running[i].ticks; end < when)
                        when = end, where = engine, ending = i;
                if (uint64_t start = next_start(*engine); start < when) when = start, where = engine, ending = -1;
            }
            if (when > now) {
                clock = std::max(clock, now - 1);
                return;
            }
            clock = when;
            if (ending >= 0) {
                finish(where->running[ending], where->number);
                where->running.erase(where->running.begin() + ending);
            } else {
                where->waiting.front().start = when;
                where->running.push_back(std::move(where->waiting.front()));
                where->waiting.pop_front();
            }
        }
    }
};

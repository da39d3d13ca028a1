// What only C++ has: exceptions, temporaries, templates, and annotations before main. It is linked with api.c.
#define RANGEMARK_DOMAIN "plus"
#include <rangemark.h>

#include <string>
#include <utility>

namespace {

template <int number> void numbered() { RANGEMARK_SCOPE(number == 1 ? "one" : "two"); }

rangemark::guard opened(const std::string &name) {
    rangemark::guard range{rangemark_begin(name)};
    return rangemark::guard(std::move(range));
}

struct Early {
    Early() {
        RANGEMARK_SCOPE("before main");
        try {
            RANGEMARK_SCOPE("thrown through");
            throw 1;
        } catch (int) {
            rangemark_mark("caught");
        }
        numbered<1>();
        numbered<2>();
        [] { RANGEMARK_SCOPE((std::string(20, 'n') + "!").c_str(), rangemark_text("text", std::string(20, 't'))); }();
        for (const char *name : {"moved a", "moved b"}) {
            const rangemark::guard range = opened(name);
            rangemark_mark("inside", rangemark_text("empty", std::string()));
        }
#pragma omp parallel default(none) num_threads(1)
        { RANGEMARK_SCOPE("in OpenMP"); }
    }
} early;

}

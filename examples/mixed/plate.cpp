// The C++ part: it owns the plate's temperatures.
#include <rangemark.h>

#include <utility>
#include <vector>

using Heater = double (*)();

extern "C" double relax(int side, double *before, double *after, Heater heater);

namespace {
int side;
Heater heater;
std::vector<double> before, after;
}

extern "C" void make_plate(int new_side, Heater new_heater) {
    RANGEMARK_SCOPE("make_plate", rangemark_int("side", new_side));
    side = new_side;
    heater = new_heater;
    before.assign(side * side, 0.0);
    after = before;
}

extern "C" double step(int index) {
    RANGEMARK_SCOPE("step", rangemark_int("index", index));
    const double change = relax(side, before.data(), after.data(), heater);
    std::swap(before, after);
    rangemark_counter("change", change);
    return change;
}

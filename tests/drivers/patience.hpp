#pragma once

#include <algorithm>
#include <fstream>
#include <thread>

#include "common/units.hpp"

namespace lightbench::testing {

/// A time that suits an idle machine, lengthened on a crowded one, where an emulator's thread must wait for its turn.
inline Duration under_load(Duration time) {
    static const double crowding = [] {
        double average = 0;
        double unused = 0;
        double running = 0;
        std::ifstream("/proc/loadavg") >> average >> unused >> unused >> running;
        return std::max(average, running) / std::max(1U, std::thread::hardware_concurrency());
    }();
    return time * std::clamp(static_cast<int>(crowding / 1.5), 1, 6);
}

/// For a driver's entry.
inline std::string timeout_of(Duration time) { return "timeout: " + to_string(under_load(time)); }

/// For a fault of the virtual bench.
inline std::string delay_of(Duration time) { return "time=" + std::to_string(under_load(time) / 1_ms) + "ms"; }

}  // namespace lightbench::testing

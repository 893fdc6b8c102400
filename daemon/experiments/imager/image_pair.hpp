#pragma once

#include "daemon/report/run_data.hpp"

namespace lightbench::daemon::report {

/// One line of one point, with the capture in the twin's units.
struct Pair {
    Image object;
    Image capture;
    Image twin;
    std::size_t row = 0;

    float peak() const;
};

/// `line` is the suffix of its scores. The images are empty where the point has none.
Pair pair_at(store::Reader& reader, const RunData& data, std::size_t row, const std::string& line);

}  // namespace lightbench::daemon::report

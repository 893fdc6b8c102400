#pragma once

#include "daemon/store/reader.hpp"

namespace lightbench::store {

struct Verdict {
    std::int64_t runs = 0;
    std::int64_t points = 0;
    std::int64_t frames = 0;
    std::vector<std::string> faults;  ///< The first hundred.
};

/// Checks the database, and every value, frame and kept file against its checksum. Of one run, or of all if it is 0.
Verdict verify(Reader& reader, RunId only);

/// Copies the store as it is at this moment, also during a run, into a folder that is new or empty.
void back_up(Reader& reader, const std::filesystem::path& destination);

}  // namespace lightbench::store

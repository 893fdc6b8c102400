#pragma once

#include "daemon/store/salvage.hpp"

namespace lightbench::store {

struct Verdict {
    std::int64_t runs = 0;
    std::int64_t points = 0;
    std::int64_t frames = 0;
    std::vector<std::string> faults;  ///< The first hundred.
};

/// Checks all that the store holds against its checksums. Of one run, or of all if it is 0.
Verdict verify(Reader& reader, RunId only);
/// Likewise for all but the files of frames and arrays.
void verify_database(Reader& reader, Faults& faults);

/// Copies the store as it is at this moment, also during a run, into a folder that is new or empty. If the store is
/// damaged it copies all that is sound, and then fails with a list of the rest.
void back_up(Reader& reader, const std::filesystem::path& destination);

/// Makes a database in `folder` from the rows of a damaged one that can still be read.
void rebuild_database(Reader& damaged, const std::filesystem::path& folder, Faults& faults);

/// Gives a copy of a database its list of tables back, where a page of that is lost.
void restore_schema(const std::filesystem::path& folder);

}  // namespace lightbench::store

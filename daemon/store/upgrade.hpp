#pragma once

#include "daemon/store/store.hpp"

namespace lightbench::store {

/// Gives checksums to the rows that a store of format 1 brought with it. A run that is damaged already gets none for
/// its points, which readers check against the run's own checksum. It throws if the disk fills, and the next call goes
/// on from there.
void add_missing_checksums(Store& store);

/// Says of each column from before format 3 whether it is derived. Where that fails, readers work it out each time.
void mark_derived_columns(Store& store);

}  // namespace lightbench::store

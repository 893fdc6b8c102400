#pragma once

#include "daemon/store/store.hpp"

namespace lightbench::store {

/// Gives checksums to the rows that a store of format 1 brought with it. A run that is damaged already gets none for
/// its points, and neither does what is left when the disk fills; readers check those against the run's own checksum.
void add_missing_checksums(Store& store);

}  // namespace lightbench::store

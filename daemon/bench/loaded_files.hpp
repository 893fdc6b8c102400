#pragma once

#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// Refuses if the bench file, or any file that it or its virtual bench loaded, now says something else on disk: the
/// daemon would go on with the old limits, designs and objects. It reads them all, so call it off the loop.
void require_unchanged_files(const BenchFile& bench);

}  // namespace lightbench::daemon

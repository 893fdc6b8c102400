#pragma once

#include <cstddef>
#include <functional>

namespace lightbench::twin {

/// Calls `work(begin, end)` on every core, for ranges that cover 0 to `count`. `item_size` is about how many numbers
/// one item touches; a small job stays on the calling thread.
void parallel_ranges(int count, std::size_t item_size, const std::function<void(int, int)>& work);

/// Calls `work(index)` on every core, for jobs that are each large.
void parallel_jobs(int count, const std::function<void(int)>& work);

int core_count();

}  // namespace lightbench::twin

#include "sim/twin/parallel.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace lightbench::twin {

void parallel_ranges(int count, std::size_t item_size, const std::function<void(int, int)>& work) {
    constexpr std::size_t worth_a_task = 32768;
    const std::size_t grain = worth_a_task / std::max<std::size_t>(item_size, 1) + 1;
    if (static_cast<std::size_t>(count) <= grain) return work(0, count);
    // Isolated, a thread that waits here starts no other large job, which would hold more memory.
    tbb::this_task_arena::isolate([&] {
        tbb::parallel_for(tbb::blocked_range<int>(0, count, grain),
                          [&](const tbb::blocked_range<int>& range) { work(range.begin(), range.end()); });
    });
}

void parallel_jobs(int count, const std::function<void(int)>& work) {
    parallel_ranges(count, SIZE_MAX, [&](int begin, int end) {
        for (int index = begin; index < end; ++index) work(index);
    });
}

int core_count() { return tbb::this_task_arena::max_concurrency(); }

}  // namespace lightbench::twin

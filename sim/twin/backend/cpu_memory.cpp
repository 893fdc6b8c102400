#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "sim/twin/backend/cpu.hpp"

namespace lightbench::twin {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = 2 << 20;
constexpr std::size_t most_idle_bytes = 256 << 20;

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes / unit + 1) * unit; }

struct Block {
    void* memory;
    std::size_t bytes;
};

/// Fresh pages must be cleared by the kernel, which costs as much as the work that is then done on them.
class Pool {
public:
    /// The block may be a little larger, since grids change their size as planes move.
    Block take(std::size_t bytes) {
        {
            const std::scoped_lock lock(mutex_);
            const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](Block block) {
                return block.bytes >= bytes && block.bytes <= bytes + bytes / 4;
            });
            if (found != idle_.rend()) {
                const Block block = *found;
                idle_.erase(std::next(found).base());
                idle_bytes_ -= block.bytes;
                return block;
            }
        }
        void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        ::madvise(memory, bytes, MADV_HUGEPAGE);
        return {memory, bytes};
    }

    void give_back(Block block) {
        const std::scoped_lock lock(mutex_);
        idle_.push_back(block);
        for (idle_bytes_ += block.bytes; idle_bytes_ > most_idle_bytes; idle_.erase(idle_.begin())) {
            ::munmap(idle_.front().memory, idle_.front().bytes);
            idle_bytes_ -= idle_.front().bytes;
        }
    }

private:
    std::mutex mutex_;
    std::vector<Block> idle_;  ///< Oldest first.
    std::size_t idle_bytes_ = 0;
};

}  // namespace

std::shared_ptr<void> pooled_memory(std::size_t bytes) {
    if (bytes < huge_page / 8) {
        void* memory = std::aligned_alloc(cache_line, rounded_up(bytes, cache_line));
        if (!memory) throw std::bad_alloc();
        return {memory, std::free};
    }
    static const auto shared_pool = std::make_shared<Pool>();
    const Block block = shared_pool->take(rounded_up(bytes, bytes < 2 * huge_page ? huge_page / 8 : huge_page));
    return {block.memory, [pool = shared_pool, block](void*) { pool->give_back(block); }};
}

}  // namespace lightbench::twin

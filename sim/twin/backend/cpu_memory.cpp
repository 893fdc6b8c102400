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
constexpr std::size_t most_idle_bytes = 160 << 20;

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes / unit + 1) * unit; }

class Pool {
public:
    void* take(std::size_t bytes) {
        {
            const std::scoped_lock lock(mutex_);
            const auto found =
                std::find_if(idle_.rbegin(), idle_.rend(), [&](Block block) { return block.bytes == bytes; });
            if (found != idle_.rend()) {
                void* memory = found->memory;
                idle_.erase(std::next(found).base());
                idle_bytes_ -= bytes;
                return memory;
            }
        }
        void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        ::madvise(memory, bytes, MADV_HUGEPAGE);
        return memory;
    }

    void give_back(void* memory, std::size_t bytes) {
        const std::scoped_lock lock(mutex_);
        idle_.push_back({memory, bytes});
        for (idle_bytes_ += bytes; idle_bytes_ > most_idle_bytes; idle_.erase(idle_.begin())) {
            ::munmap(idle_.front().memory, idle_.front().bytes);
            idle_bytes_ -= idle_.front().bytes;
        }
    }

private:
    struct Block {
        void* memory;
        std::size_t bytes;
    };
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
    bytes = rounded_up(bytes, bytes < 2 * huge_page ? huge_page / 8 : huge_page);
    return {shared_pool->take(bytes), [pool = shared_pool, bytes](void* memory) { pool->give_back(memory, bytes); }};
}

}  // namespace lightbench::twin

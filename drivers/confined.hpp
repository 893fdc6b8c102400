#pragma once

#include <atomic>
#include <mutex>

#include "drivers/task.hpp"

namespace lightbench::drivers {

/// Becomes true once nobody waits for a blocking call any more.
using Abandoned = std::atomic<bool>;

/// An object whose methods block, such as a C library's handle. It is used off the loop, by one call at a time.
template <class Object>
class Confined {
public:
    /// The pointer is empty until a call sets it.
    using Call = std::function<void(std::unique_ptr<Object>& object, const Abandoned& abandoned)>;

    /// A call that is cancelled while it waits is never made, so it cannot overtake a later one. One that has begun
    /// goes on, so it must own its data.
    Task<> run(Call call) const {
        const auto abandoned = std::make_shared<Abandoned>(false);
        const std::shared_ptr<Abandoned> leaving(abandoned.get(), [](Abandoned* flag) { *flag = true; });
        std::function<void()> work = [call = std::move(call), owned = shared_, abandoned]() mutable {
            // Let go of before the caller goes on, so that destroying this then closes the device at once.
            const auto shared = std::move(owned);
            const std::scoped_lock lock(shared->mutex);
            if (!*abandoned) call(shared->object, *abandoned);
        };
        co_await off_loop(std::move(work));
    }

private:
    struct Shared {
        std::mutex mutex;
        std::unique_ptr<Object> object;
    };
    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace lightbench::drivers

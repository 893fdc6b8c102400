#include "drivers/triggering.hpp"

#include <utility>

namespace lightbench::drivers {

void FrameQueue::note_working() {
    const std::scoped_lock lock(mutex_);
    last_heard_ = monotonic_now();
}

void FrameQueue::add(TimedFrame frame) {
    const std::scoped_lock lock(mutex_);
    frames_.push_back(std::move(frame));
    last_heard_ = monotonic_now();
}

std::vector<TimedFrame> FrameQueue::take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(frames_, {});
}

std::optional<Duration> FrameQueue::last_heard() const {
    const std::scoped_lock lock(mutex_);
    return last_heard_;
}

}  // namespace lightbench::drivers

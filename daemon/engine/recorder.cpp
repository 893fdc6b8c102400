#include "daemon/engine/recorder.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t most_weight = 256 << 20;
constexpr std::size_t least_weight_a_point = 8 << 10;
/// Once points come faster than commits, waiting a little makes the groups large enough to be cheap.
constexpr auto gathering_time = std::chrono::milliseconds(4);
/// How often a run that is between points looks whether its folder is still there.
constexpr auto look_interval = std::chrono::milliseconds(100);

}  // namespace

Recorder::Recorder(store::RunWriter& writer, const Loop& loop, Listener listener)
    : writer_(writer), loop_(loop), listener_(std::move(listener)), committer_([this] { commit_until_finished(); }) {}

Recorder::~Recorder() { drain(); }

void Recorder::add(store::Point point, Work work, std::size_t weight) {
    weight += least_weight_a_point;
    const std::lock_guard lock(mutex_);
    if (finishing_) return;
    weight_ += weight;
    Slot& slot = slots_.emplace_back(Slot{std::move(point), weight, !work, {}});
    if (work) {
        loop_.work([this, &slot, work = std::move(work)] { complete(slot, work); });
    } else if (slots_.size() == 1) {
        changed_.notify_all();
    }
}

void Recorder::complete(Slot& slot, const Work& work) {
    try {
        work(slot.point);
    } catch (...) {
        slot.failure = to_error(std::current_exception());
    }
    const std::lock_guard lock(mutex_);
    // Its frames are out of memory now. What weight remains bounds how far the commits can fall behind.
    const std::size_t freed = (slot.weight - least_weight_a_point) / 8 * 7;
    slot.weight -= freed;
    weight_ -= freed;
    slot.ready = true;
    changed_.notify_all();
}

bool Recorder::full() const { return weight_ >= most_weight; }

bool Recorder::idle() const { return weight_ == 0; }

void Recorder::commit_until_finished() {
    std::vector<store::Point> group;
    for (;;) {
        std::size_t weight = 0;
        std::optional<Error> failure;
        {
            std::unique_lock lock(mutex_);
            changed_.wait_for(lock, look_interval, [&] { return slots_.empty() ? finishing_ : slots_.front().ready; });
            if (slots_.empty() && finishing_) return;
            for (; !slots_.empty() && slots_.front().ready; slots_.pop_front()) {
                weight += slots_.front().weight;
                if (!failure) failure = slots_.front().failure;
                if (!failure && !failure_) group.push_back(std::move(slots_.front().point));
            }
        }
        try {
            group.empty() ? writer_.require_in_place() : listener_.committed(writer_.commit(group));
        } catch (...) {
            failure = to_error(std::current_exception());
        }
        if (failure && !failure_) {
            failure_ = failure;
            listener_.failed(*failure);
        }
        const bool streaming = group.size() > 1;
        group.clear();
        weight_ -= weight;
        if (weight_ > 0 && streaming && weight_ < most_weight / 4) std::this_thread::sleep_for(gathering_time);
    }
}

void Recorder::drain() {
    {
        const std::lock_guard lock(mutex_);
        finishing_ = true;
    }
    changed_.notify_all();
    if (committer_.joinable()) committer_.join();
}

void Recorder::finish() {
    drain();
    if (failure_) throw Error(*failure_);
}

}  // namespace lightbench::daemon

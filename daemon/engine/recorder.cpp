#include "daemon/engine/recorder.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t most_weight = 256 << 20;
constexpr std::size_t least_weight_a_point = 8 << 10;
/// Keeps the backlog of slow work short, so that a pause or an abort is soon over.
constexpr std::size_t weight_of_slow_work = 16 << 20;
/// Points that are ready do not wait longer than this for the analysis of later ones.
constexpr Duration longest_gathering = 100_ms;
/// Once points come faster than commits, waiting a little makes the groups large enough to be cheap.
constexpr auto gathering_time = std::chrono::milliseconds(4);
/// How often a run that is between points looks whether its folder is still there.
constexpr auto look_interval = std::chrono::milliseconds(100);

}  // namespace

Recorder::Recorder(store::RunWriter& writer, const Analyses& analyses, store::Reader& reader, const Loop& loop,
                   Listener listener, std::stop_token stopped)
    : writer_(writer), pipeline_(analyses), loop_(loop), listener_(std::move(listener)), stopped_(std::move(stopped)) {
    if (writer.points_at_start() > 0) pipeline_.recall(reader, writer.run());
    committer_ = std::thread([this] { commit_until_finished(); });
}

Recorder::~Recorder() { drain(); }

void Recorder::add(Observation observation) {
    observation.stopped = stopped_;
    pipeline_.admit(observation);
    for (const Capture& capture : observation.captures) {
        for (const Frame& frame : capture.frames)
            observation.point.frames.push_back(writer_.place_frame(capture.camera, frame.exposure));
    }
    const bool computes_slowly = pipeline_.time_to_compute(observation) > 0_s;
    const bool is_slow = computes_slowly || pipeline_.time_to_conclude(observation) > 0_s;
    const bool needs_worker = computes_slowly || !observation.captures.empty();
    const std::size_t weight = least_weight_a_point + observation.bytes() + (is_slow ? weight_of_slow_work : 0);

    const std::lock_guard lock(mutex_);
    if (finishing_) return;
    weight_ += weight;
    Slot& slot = slots_.emplace_back(Slot{std::move(observation), weight, needs_worker, !needs_worker, {}});
    if (needs_worker) {
        loop_.work([this, &slot] { complete(slot); });
    } else if (slots_.size() == 1) {
        changed_.notify_all();
    }
}

void Recorder::complete(Slot& slot) {
    Observation& observation = slot.observation;
    try {
        auto entry = observation.point.frames.begin();
        for (const Capture& capture : observation.captures) {
            for (const Frame& frame : capture.frames) writer_.write_frame(*entry++, frame.pixels);
        }
        pipeline_.compute(observation);
    } catch (...) {
        slot.failure = to_error(std::current_exception());
    }
    // Once its frames are out of memory, what weight remains bounds how far the commits can fall behind.
    const bool is_light = observation.captures.empty() && pipeline_.time_to_conclude(observation) == 0_s;
    const std::size_t freed = is_light ? (slot.weight - least_weight_a_point) / 8 * 7 : 0;
    const std::lock_guard lock(mutex_);
    slot.weight -= freed;
    weight_ -= freed;
    slot.ready = true;
    changed_.notify_all();
}

bool Recorder::full() const { return weight_ >= most_weight; }

bool Recorder::idle() const { return weight_ == 0; }

void Recorder::commit(std::span<Slot> slots) {
    if (slots.empty()) writer_.require_in_place();
    std::vector<store::Point> group;
    group.reserve(slots.size());
    Duration due = monotonic_now() + longest_gathering;
    std::span<Slot> unfreed = slots;
    const auto commit_group = [&] {
        if (!group.empty()) listener_.committed(writer_.commit(group));
        // The bench may go on at once, since the other slots can take minutes.
        std::size_t freed = 0;
        for (Slot& slot : unfreed.first(group.size())) {
            slot.observation.captures.clear();
            freed += std::exchange(slot.weight, 0);
        }
        weight_ -= freed;
        unfreed = unfreed.subspan(group.size());
        group.clear();
        due = monotonic_now() + longest_gathering;
    };
    for (Slot& slot : slots) {
        if (slot.failure) {
            commit_group();
            throw Error(*slot.failure);
        }
        if (!slot.needs_worker) pipeline_.compute(slot.observation);
        pipeline_.conclude(slot.observation);
        group.push_back(std::move(slot.observation.point));
        if (slot.weight > weight_of_slow_work && monotonic_now() > due) commit_group();
    }
    commit_group();
}

void Recorder::commit_until_finished() {
    std::vector<Slot> ready;
    for (;;) {
        {
            std::unique_lock lock(mutex_);
            changed_.wait_for(lock, look_interval, [&] { return slots_.empty() ? finishing_ : slots_.front().ready; });
            if (slots_.empty() && finishing_) return;
            for (; !slots_.empty() && slots_.front().ready; slots_.pop_front())
                ready.push_back(std::move(slots_.front()));
        }
        try {
            if (!failure_) commit(ready);
        } catch (...) {
            failure_ = to_error(std::current_exception());
            listener_.failed(*failure_);
        }
        const bool streaming = ready.size() > 1;
        for (const Slot& slot : ready) {
            if (slot.weight > 0) weight_ -= slot.weight;  // It was not committed.
        }
        ready.clear();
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

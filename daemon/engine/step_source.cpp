#include "daemon/engine/step_source.hpp"

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {

std::optional<Step> SweepSteps::at(std::int64_t point) {
    if (point >= points_) return std::nullopt;
    return step_of_point(plan_, point, coordinates_);
}

std::int64_t Feed::add(std::vector<Request> requests) {
    assert_on_loop();
    if (closed_) throw Error(Cause::busy, "the run takes no more points", "Open another");
    const std::int64_t first = first_ + std::ssize(requests_);
    std::move(requests.begin(), requests.end(), std::back_inserter(requests_));
    changed_.notify();
    return first;
}

void Feed::add(std::shared_ptr<Adjustment> adjustment) {
    assert_on_loop();
    if (closed_) throw Error(Cause::busy, "the run takes no more settings", "Open another");
    if (adjustment_) throw Error(Cause::busy, "the run is already changing a setting", "Wait for that");
    adjustment_ = std::move(adjustment);
    changed_.notify();
}

void Feed::close() {
    assert_on_loop();
    closed_ = true;
    changed_.notify();
}

bool Feed::has(std::int64_t point) const {
    return closed_ || plan_.interleaving.locate(point).first < first_ + std::ssize(requests_);
}

Task<> Feed::wait_for(std::int64_t point, Duration limit) const {
    const Duration deadline = monotonic_now() + limit;
    while (!has(point) && !adjustment_ && monotonic_now() < deadline)
        co_await changed_.wait(deadline - monotonic_now());
}

std::optional<Step> Feed::at(std::int64_t point) {
    const auto [index, kind] = plan_.interleaving.locate(point);
    for (; first_ < index; ++first_) requests_.pop_front();
    if (requests_.empty()) return std::nullopt;
    const auto* settings = std::get_if<Settings>(&requests_.front());
    Step step = settings != nullptr ? make_step(plan_, kind, *settings) : std::get<Step>(requests_.front());
    step.grid_index = index;
    return step;
}

}  // namespace lightbench::daemon

#include "daemon/engine/feed.hpp"

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {

std::int64_t Feed::add(std::vector<Request> requests) {
    assert_on_loop();
    if (closed_) throw Error(Cause::busy, "the run takes no more points", "Open another");
    const std::int64_t first = first_ + std::ssize(requests_);
    std::move(requests.begin(), requests.end(), std::back_inserter(requests_));
    changed_.notify();
    return first;
}

void Feed::close() {
    assert_on_loop();
    closed_ = true;
    changed_.notify();
}

Task<bool> Feed::comes_within(std::int64_t step, Duration limit) const {
    const auto has_come = [&] { return closed_ || step < first_ + std::ssize(requests_); };
    const Duration deadline = monotonic_now() + limit;
    while (!has_come() && monotonic_now() < deadline) co_await changed_.wait(deadline - monotonic_now());
    co_return has_come();
}

Task<const Feed::Request*> Feed::at(std::int64_t step) {
    for (; first_ < step; ++first_) requests_.pop_front();
    while (requests_.empty() && !closed_) co_await changed_.wait();
    co_return requests_.empty() ? nullptr : &requests_.front();
}

}  // namespace lightbench::daemon

#include "daemon/engine/feed.hpp"

namespace lightbench::daemon {

std::int64_t Feed::add(std::vector<Request> requests) {
    if (closed_) throw Error(Cause::busy, "the run takes no more points", "Open another");
    const std::int64_t first = first_ + std::ssize(requests_);
    std::move(requests.begin(), requests.end(), std::back_inserter(requests_));
    changed_.notify();
    return first;
}

void Feed::close() {
    closed_ = true;
    changed_.notify();
}

Task<const Feed::Request*> Feed::at(std::int64_t step) {
    for (; first_ < step; ++first_) requests_.pop_front();
    while (requests_.empty() && !closed_) co_await changed_.wait();
    co_return requests_.empty() ? nullptr : &requests_.front();
}

}  // namespace lightbench::daemon

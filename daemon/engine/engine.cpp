#include "daemon/engine/engine.hpp"

#include <algorithm>

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {

void Engine::enqueue(std::shared_ptr<Order> order, bool first) {
    const store::RunId run = order->run;
    const bool overtaken = with_.loop.call([&] {
        if (closed_) throw Error(Cause::busy, "the daemon is shutting down", "Resume the run once it is back");
        if (order->asked < stopped_) return true;
        queue_.insert(first ? queue_.begin() : queue_.end(), std::move(order));
        if (!std::exchange(working_, true)) with_.loop.start(work_through_queue());
        return false;
    });
    if (overtaken) end(run, store::Status::aborted, Error(Cause::cancelled, "stopped while it was being checked"));
}

Task<> Engine::work_through_queue() {
    while (!queue_.empty()) {
        active_ = std::make_shared<Execution>(with_, queue_.front());
        queue_.pop_front();
        co_await active_->run();
        active_.reset();
        idle_.notify();
    }
    working_ = false;
}

std::shared_ptr<Order> Engine::find(store::RunId run) const {
    return with_.loop.call([&] {
        if (is_active(run)) return active_->order();
        const auto found = std::ranges::find(queue_, run, &Order::run);
        return found == queue_.end() ? nullptr : *found;
    });
}

std::vector<store::RunId> Engine::queue() const {
    return with_.loop.call([&] {
        std::vector<store::RunId> runs;
        runs.reserve(queue_.size());
        for (const auto& order : queue_) runs.push_back(order->run);
        return runs;
    });
}

bool Engine::is_active(store::RunId run) const {
    assert_on_loop();
    return active_ && active_->order()->run == run;
}

Task<> Engine::until_over(store::RunId run) const {
    while (is_active(run)) co_await idle_.wait();
}

void Engine::end(store::RunId run, store::Status status, const Error& why) {
    const bool was_active = with_.loop.call([&] {
        std::erase_if(queue_, [&](const auto& order) { return order->run == run; });
        if (!is_active(run)) return false;
        if (status == store::Status::paused) queue_.clear();
        active_->end(status, why);
        return true;
    });
    if (was_active) return with_.loop.wait(until_over(run));
    if (store::Reader(with_.store.folder()).run(run).status == store::Status::completed) return;
    with_.store.set_status(run, status, why);
    with_.progress.touched(run);
}

bool Engine::confirm(store::RunId run) {
    return with_.loop.call([&] { return is_active(run) && active_->confirm(); });
}

void Engine::stop(store::Status status, const Error& why, bool for_good) {
    const store::RunId run = with_.loop.call([&] {
        closed_ = closed_ || for_good;
        if (for_good) with_.control.close();
        stopped_ = monotonic_now();
        queue_.clear();
        if (active_) active_->end(status, why);
        return active_ ? active_->order()->run : 0;
    });
    const bool dark = with_.loop.wait(with_.control.revoke(!for_good));
    with_.loop.wait(until_over(run));
    const std::string motion = with_.loop.call([&] { return with_.bench.actuator.alarm(); });
    if (!dark) {
        const std::string light = with_.loop.call([&] { return with_.bench.lights.alarm(); });
        throw Error(Cause::link_lost, motion.empty() ? light : light + ". " + motion);
    }
    if (!motion.empty()) throw Error(Cause::instrument, motion);
}

}  // namespace lightbench::daemon

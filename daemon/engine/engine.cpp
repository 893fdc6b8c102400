#include "daemon/engine/engine.hpp"

#include <algorithm>

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {

void Engine::enqueue(std::shared_ptr<PreparedRun> prepared, bool first) {
    const store::RunId run = prepared->run;
    const bool overtaken = facilities_.loop.call([&] {
        if (closed_) throw Error(Cause::busy, "the daemon is shutting down", "Resume the run once it is back");
        if (prepared->asked < stopped_) return true;
        queue_.insert(first ? queue_.begin() : queue_.end(), std::move(prepared));
        if (!std::exchange(working_, true)) facilities_.loop.start(work_through_queue());
        return false;
    });
    if (overtaken) end(run, store::Status::aborted, Error(Cause::cancelled, "stopped while it was being checked"));
}

Task<> Engine::work_through_queue() {
    while (!queue_.empty()) {
        active_ = std::make_shared<Execution>(facilities_, queue_.front());
        queue_.pop_front();
        co_await active_->run();
        active_.reset();
        idle_.notify();
    }
    working_ = false;
}

std::shared_ptr<PreparedRun> Engine::find(store::RunId run) const {
    return facilities_.loop.call([&] {
        if (is_active(run)) return active_->prepared();
        const auto found = std::ranges::find(queue_, run, &PreparedRun::run);
        return found == queue_.end() ? nullptr : *found;
    });
}

std::vector<store::RunId> Engine::queue() const {
    return facilities_.loop.call([&] {
        std::vector<store::RunId> runs;
        runs.reserve(queue_.size());
        for (const auto& prepared : queue_) runs.push_back(prepared->run);
        return runs;
    });
}

bool Engine::is_active(store::RunId run) const {
    assert_on_loop();
    return active_ && active_->prepared()->run == run;
}

Task<> Engine::until_over(store::RunId run) const {
    while (is_active(run)) co_await idle_.wait();
}

void Engine::end(store::RunId run, store::Status status, const Error& why) {
    const bool was_active = facilities_.loop.call([&] {
        std::erase_if(queue_, [&](const auto& prepared) { return prepared->run == run; });
        if (!is_active(run)) return false;
        if (status == store::Status::paused) queue_.clear();
        active_->end(status, why);
        return true;
    });
    if (was_active) return facilities_.loop.wait(until_over(run));
    if (store::Reader(facilities_.store.folder()).run(run).status == store::Status::completed) return;
    facilities_.store.set_status(run, status, why);
    facilities_.progress.touched(run);
}

bool Engine::confirm(store::RunId run) {
    return facilities_.loop.call([&] { return is_active(run) && active_->confirm(); });
}

void Engine::stop(store::Status status, const Error& why, bool for_good) {
    const store::RunId run = facilities_.loop.call([&] {
        closed_ = closed_ || for_good;
        if (for_good) facilities_.control.close();
        stopped_ = monotonic_now();
        queue_.clear();
        if (active_) active_->end(status, why);
        return active_ ? active_->prepared()->run : 0;
    });
    const bool dark = facilities_.loop.wait(facilities_.control.revoke(!for_good));
    facilities_.loop.wait(until_over(run));
    const std::string motion = facilities_.loop.call([&] { return facilities_.bench.actuator.alarm(); });
    if (!dark) {
        const std::string light = facilities_.loop.call([&] { return facilities_.bench.lights.alarm(); });
        throw Error(Cause::link_lost, motion.empty() ? light : light + ". " + motion);
    }
    if (!motion.empty()) throw Error(Cause::instrument, motion);
}

}  // namespace lightbench::daemon

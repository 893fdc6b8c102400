#include "daemon/engine/progress.hpp"

#include <fmt/format.h>

namespace lightbench::daemon {

template <class Change>
void Progress::change(Change action) {
    {
        const std::lock_guard lock(mutex_);
        action();
        ++version_;
    }
    changed_.notify_all();
}

void Progress::began(store::RunId run, std::int64_t points) {
    change([&] {
        active_ = run;
        points_ = points;
    });
}

void Progress::committed(std::int64_t points) {
    change([&] { points_ = points; });
}

void Progress::prompted(std::string prompt) {
    change([&] { prompt_ = std::move(prompt); });
}

void Progress::ended(const std::optional<Error>& unrecorded) {
    change([&] {
        if (unrecorded) unrecorded_.insert_or_assign(active_, *unrecorded);
        active_ = 0;
        prompt_.clear();
    });
}

void Progress::touched(store::RunId run) {
    change([&] { unrecorded_.erase(run); });
}

std::uint64_t Progress::version() const {
    const std::lock_guard lock(mutex_);
    return version_;
}

void Progress::wait(std::uint64_t seen, Duration limit) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::duration<double>(limit.si()), [&] { return version_ != seen; });
}

RunView Progress::view(store::Reader& reader, store::RunId run) const { return view(reader.run(run)); }

RunView Progress::view(store::Run run) const {
    RunView view{std::move(run)};
    const std::lock_guard lock(mutex_);
    if (view.id == active_) {
        view.active = true;
        view.points = std::min(view.points, points_);
        view.prompt = prompt_;
        // Whoever hears that a run has ended may at once use the bench, or resume the run.
        if (view.status != store::Status::queued)
            view.status = prompt_.empty() ? store::Status::running : store::Status::paused;
    } else if (const auto failure = unrecorded_.find(view.id); failure != unrecorded_.end()) {
        view.status = store::Status::failed;
        view.cause = name_of(failure->second.cause());
        view.message = failure->second.what();
    }
    return view;
}

Error why_stopped(const store::Run& run) {
    const Cause cause = run.cause.empty() ? Cause::busy : cause_named(run.cause);
    return {cause,
            fmt::format("run {} is {}{}{}", run.id, name_of(run.status), run.message.empty() ? "" : ": ", run.message)};
}

}  // namespace lightbench::daemon

#include "daemon/analysis/served_functions.hpp"

#include <fmt/format.h>

#include "common/error.hpp"

namespace lightbench::daemon {
namespace {

struct Registry {
    std::mutex mutex;
    std::map<std::string, std::shared_ptr<FunctionServer>> servers;  ///< By function.
};

/// It is never destroyed, since streams may outlive `main`.
Registry& registry() {
    static auto* const only = new Registry;
    return *only;
}

}  // namespace

std::shared_ptr<FunctionServer> FunctionServer::serving(const std::string& function) {
    const std::lock_guard lock(registry().mutex);
    const auto found = registry().servers.find(function);
    return found == registry().servers.end() ? nullptr : found->second;
}

std::int64_t FunctionServer::begin(FunctionCall call) {
    const std::lock_guard lock(mutex_);
    call.id = ++last_id_;
    if (!takes_frames_[call.function]) call.captures.clear();
    awaited_[call.id] = std::nullopt;
    outgoing_.emplace_back(std::move(call));
    changed_.notify_all();
    return last_id_;
}

std::optional<FunctionAnswer> FunctionServer::await(std::int64_t id, Deadline deadline, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, deadline, [&] { return is_closed_ || awaited_.at(id).has_value(); });
    if (awaited_.at(id)) return std::move(awaited_.extract(id).mapped());
    if (is_closed_) throw Error(Cause::link_lost, "the client that served its function has gone");
    return std::nullopt;
}

void FunctionServer::abandon(std::int64_t id) {
    const std::lock_guard lock(mutex_);
    is_overdue_ = true;
    awaited_.erase(id);
    std::erase_if(outgoing_, [&](const Outgoing& message) {
        const auto* call = std::get_if<FunctionCall>(&message);
        return call != nullptr && call->id == id;
    });
}

void FunctionServer::offer(const std::string& function, bool takes_frames) {
    const std::scoped_lock lock(registry().mutex, mutex_);
    if (is_closed_) return;
    std::shared_ptr<FunctionServer>& holder = registry().servers[function];
    // A client that hangs, or whose machine has lost its power, must not keep the name from its successor.
    if (holder && holder.get() != this && !holder->is_overdue_) {
        outgoing_.emplace_back(fmt::format("{} already serves a function '{}'. Stop it, or choose another name.",
                                           holder->client_, function));
    } else {
        holder = shared_from_this();
        takes_frames_[function] = takes_frames;
        outgoing_.emplace_back("");
    }
    changed_.notify_all();
}

void FunctionServer::answer(std::int64_t id, FunctionAnswer answer) {
    const std::lock_guard lock(mutex_);
    is_overdue_ = false;
    if (awaited_.contains(id)) awaited_[id] = std::move(answer);
    changed_.notify_all();
}

std::optional<FunctionServer::Outgoing> FunctionServer::next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !outgoing_.empty(); });
    if (is_closed_) return std::nullopt;
    Outgoing message = std::move(outgoing_.front());
    outgoing_.pop_front();
    return message;
}

void FunctionServer::close() {
    const std::scoped_lock lock(registry().mutex, mutex_);
    std::erase_if(registry().servers, [&](const auto& entry) { return entry.second.get() == this; });
    is_closed_ = true;
    changed_.notify_all();
}

}  // namespace lightbench::daemon

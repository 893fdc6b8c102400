#include "drivers/transport/link.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cmath>

namespace lightbench::drivers {
namespace {

constexpr int attempts = 4;
/// How long a request may keep an urgent one waiting, so that a sound reply is not talked over.
constexpr Duration grace = 25_ms;
/// Where replies carry a number, an urgent request is repeated this soon.
constexpr Duration urgent_patience = 60_ms;
constexpr std::size_t longest_message = 1 << 16;
/// No reply is this long, so a read of as much means that the port streams something.
constexpr std::size_t flood = 2048;

}  // namespace

Link::Link(const Executor& executor, std::unique_ptr<Transport> transport, Protocol protocol, std::string port)
    : transport_(std::move(transport)), protocol_(std::move(protocol)), port_(std::move(port)), turnstile_(executor) {}

Task<std::string> Link::connect() {
    const auto self = shared_from_this();
    for (int attempt = 0; attempt < attempts;) {
        const auto turn = co_await enter(Priority::normal);
        open_ = open_ && !std::exchange(silent_, false);
        co_await reopen_if_unsound();
        if (protocol_.fence.empty()) co_return std::string();
        auto answer = co_await regain_step(Priority::normal);
        if (answer) co_return std::move(*answer);
        if (!overtaken(Priority::normal)) ++attempt;
    }
    throw silence("the identity query");
}

Task<std::string> Link::ask(Request request) {
    const auto self = shared_from_this();
    const bool hurried = request.priority == Priority::urgent && protocol_.fence.empty();
    const int allowed =
        hurried ? static_cast<int>(std::ceil(attempts * (protocol_.patience / urgent_patience))) : attempts;
    bool sent = false;
    const auto check = std::move(request.before_sending);
    request.before_sending = [&] {
        if (check) check();
        sent = true;
    };
    const int urgent = request.priority == Priority::urgent ? 1 : 0;
    transport_->hurry((waiting_->urgent_unanswered += urgent) > 0);
    const absl::Cleanup answered = [&] { transport_->hurry((waiting_->urgent_unanswered -= urgent) > 0); };
    const Duration last_try = monotonic_now() + attempts * protocol_.patience;
    for (int attempt = 0; attempt < allowed && (request.repeatable || !sent);) {
        const auto turn = co_await enter(request.priority);
        if (request.priority == Priority::urgent) co_await reopen_if_unsound();
        if (!open_) throw Error(Cause::link_lost, "the link to " + port_ + " is closed", "Connect again");
        try {
            auto answer = co_await try_once(request, !sent);
            if (answer) co_return std::move(*answer);
            if (!overtaken(request.priority)) ++attempt;
        } catch (const WriteDropped&) {
            if (monotonic_now() > last_try) throw;
        }
    }
    throw silence(request.what);
}

Task<> Link::listen(std::function<bool()> arrived, Duration limit) {
    const auto self = shared_from_this();
    const Duration deadline = monotonic_now() + limit;
    while (!arrived() && monotonic_now() < deadline) {
        const auto turn = co_await turnstile_.enter();
        if (!open_) co_return;
        if (!arrived() && waiting_->normal + waiting_->urgent == 0) co_await receive(deadline - monotonic_now());
        while (take_message()) {
        }
    }
}

Task<Turnstile::Turn> Link::enter(Priority priority) {
    int& count = priority == Priority::urgent ? waiting_->urgent : waiting_->normal;
    ++count;
    const absl::Cleanup counted = [&count, keep = waiting_] { --count; };
    transport_->wake();
    co_return co_await turnstile_.enter(priority);
}

Task<> Link::reopen_if_unsound() {
    try {
        if (open_) co_await receive(0_s);
    } catch (const Error&) {
        open_ = false;
    }
    if (open_) co_return;
    co_await transport_->open();
    received_.clear();
    open_ = true;
    in_step_ = false;
    fences_owed_ = 0;
}

Task<> Link::write(std::string bytes) {
    last_sent_ = monotonic_now();
    try {
        co_await transport_->write(std::move(bytes));
    } catch (const WriteDropped&) {
        in_step_ = false;
        throw;
    } catch (const Error&) {
        open_ = false;
        throw;
    }
}

Task<> Link::receive(Duration limit) {
    if (received_.size() > longest_message) received_.clear();
    last_looked_ = monotonic_now();
    try {
        const std::string bytes = co_await transport_->read(std::max(limit, 0_s));
        received_ += bytes;
        if (!bytes.empty()) last_heard_ = monotonic_now();
        // A read that finds bytes does not suspend, so a flood would keep every other instrument off the loop.
        if (bytes.size() >= flood) co_await sleep_for(1_ms);
    } catch (const WriteDropped&) {
        // On USBTMC a read begins with a write.
        throw;
    } catch (const Error&) {
        open_ = false;
        throw;
    }
}

std::optional<std::string> Link::take_message() {
    auto message = protocol_.take_message(received_);
    if (message && observer_) observer_(*message);
    return message;
}

Task<> Link::drain() {
    co_await receive(0_s);
    while (const auto message = take_message()) {
        if (fences_owed_ > 0 && protocol_.answers_fence(*message)) --fences_owed_;
    }
}

Task<std::optional<std::string>> Link::next_message(Duration deadline, Priority priority) {
    while (true) {
        if (auto message = take_message()) co_return message;
        const Duration end = overtaken(priority) ? std::min(deadline, last_sent_ + grace) : deadline;
        // One look after the end, in case this process was held up, and no more, in case the port never falls silent.
        if (last_looked_ >= end) co_return std::nullopt;
        co_await receive(end - monotonic_now());
    }
}

Task<std::optional<std::string>> Link::regain_step(Priority priority) {
    in_step_ = false;
    co_await drain();
    received_.clear();
    co_await transport_->clear();
    ++fences_owed_;
    co_await write(protocol_.fence);
    std::optional<std::string> answer;
    Duration deadline = monotonic_now() + protocol_.patience;
    // An earlier fence may be late or lost: wait for them all, or for quiet after the last.
    while (fences_owed_ > 0) {
        auto message = co_await next_message(deadline, priority);
        if (!message) break;
        if (!protocol_.answers_fence(*message)) continue;
        --fences_owed_;
        answer = std::move(message);
        deadline = monotonic_now() + (priority == Priority::urgent ? grace : protocol_.patience);
    }
    if (!answer || (fences_owed_ > 0 && overtaken(priority))) co_return std::nullopt;
    fences_owed_ = 0;
    in_step_ = true;
    co_return answer;
}

Task<std::optional<std::string>> Link::try_once(const Request& request, bool first) {
    const bool fenced = !protocol_.fence.empty();
    const bool urgent = request.priority == Priority::urgent;
    const auto bytes = [&] { return request.preamble ? request.preamble() + request.bytes : request.bytes; };
    if (fenced && request.bytes == protocol_.fence) co_return co_await regain_step(request.priority);
    if (!request.judge) {
        request.before_sending();
        co_await write(bytes());
        co_return std::string();
    }
    if (fenced && !in_step_) {
        if (urgent && request.repeatable) co_await write(bytes());
        const auto answer = co_await regain_step(request.priority);
        if (!answer) co_return std::nullopt;
    }
    if (request.quiet_time > 0_s) co_await sleep_for(last_heard_ + request.quiet_time - monotonic_now());
    if (fenced || first) co_await drain();
    if (overtaken(request.priority)) co_return std::nullopt;

    request.before_sending();
    in_step_ = false;
    co_await write(bytes());
    const Duration deadline =
        monotonic_now() + request.working_time + (urgent && !fenced ? urgent_patience : protocol_.patience);
    while (true) {
        const Duration until = request.reminder.empty() ? deadline : std::min(deadline, last_sent_ + reminder_interval);
        auto message = co_await next_message(until, request.priority);
        if (!message) {
            if (until == deadline || overtaken(request.priority)) co_return std::nullopt;
            co_await write(request.reminder);
            continue;
        }
        if (fenced && protocol_.answers_fence(*message)) co_return std::nullopt;
        const Verdict verdict = request.judge(*message);
        if (verdict == Verdict::ask_again) co_return std::nullopt;
        if (verdict == Verdict::unrelated) continue;
        in_step_ = !request.more_may_follow;
        silent_ = false;
        co_return message;
    }
}

Error Link::silence(const std::string& what) {
    silent_ = true;
    return {Cause::timeout, "there was no sound answer to " + what + " on " + port_,
            "Check that the instrument is on, and that this is its port"};
}

}  // namespace lightbench::drivers

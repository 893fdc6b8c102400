#include "daemon/engine/slow_log.hpp"

#include <algorithm>

#include "daemon/bench/read_back.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration longest_first_wait = 1_s;
/// With twice the interval, the age beyond which a value no longer stands for the present.
constexpr Duration grace = 2_s;

}  // namespace

struct SlowLog::Entry {
    LoggedReading reading;
    Signal changed;
    Value value;
    Duration good_until;
    bool was_tried = false;
    bool is_stopped = false;
};

SlowLog::SlowLog(const Executor& executor, const Plan& plan, const Tell& tell) {
    for (const LoggedReading& reading : plan.bench.logged) {
        // A reading out of turn could disturb a detector that the run has armed.
        if (std::ranges::count(plan.detectors, reading.parameter->instrument, &Detector::instrument) > 0 ||
            std::ranges::count(plan.readings, reading.parameter) > 0 || plan.names(reading.parameter))
            continue;
        entries_.push_back(std::make_shared<Entry>(Entry{reading, Signal(executor)}));
        const Job following(executor, follow(entries_.back(), tell));
    }
}

Task<> SlowLog::follow(std::shared_ptr<Entry> entry, Tell tell) {
    const Parameter& parameter = *entry->reading.parameter;
    for (bool was_failing = false; !entry->is_stopped;) {
        const Duration began = monotonic_now();
        std::string trouble;
        try {
            entry->value = co_await read_reconnecting(parameter);
            entry->good_until =
                monotonic_now() + 2 * std::max(entry->reading.interval, monotonic_now() - began) + grace;
        } catch (...) {
            entry->value = Value();
            trouble = to_error(std::current_exception()).problem();
        }
        entry->was_tried = true;
        entry->changed.notify();
        if (entry->is_stopped) break;
        if (std::exchange(was_failing, !trouble.empty()) != !trouble.empty())
            tell(parameter.name + (trouble.empty() ? " is back" : " is absent: " + trouble));
        co_await entry->changed.wait(std::max(1_ms, began + entry->reading.interval - monotonic_now()));
    }
}

Task<> SlowLog::await_first() const {
    const Duration deadline = monotonic_now() + longest_first_wait;
    for (const auto& entry : entries_) {
        while (!entry->was_tried && monotonic_now() < deadline)
            co_await entry->changed.wait(deadline - monotonic_now());
    }
}

void SlowLog::add_to(Observation& observation) const {
    for (const auto& entry : entries_) {
        const Parameter& parameter = *entry->reading.parameter;
        if (entry->value == Value() || monotonic_now() > entry->good_until) continue;
        if (observation.cell(parameter.name) == store::Cell())
            observation.put({parameter.name, store::Role::result, parameter.dimension}, parameter.cell(entry->value));
    }
}

void SlowLog::stop() const {
    for (const auto& entry : entries_) {
        entry->is_stopped = true;
        entry->changed.notify();
    }
}

}  // namespace lightbench::daemon

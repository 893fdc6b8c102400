#include "daemon/bench/read_back.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// The same number, reached in other units, may differ in its last digits.
constexpr drivers::Tolerance rounding{.relative = 1e-9};
/// A servo may still be ringing when its driver first sees it in place.
constexpr Duration time_between_looks = 20_ms;
constexpr int most_looks = 3;

double allowance(drivers::Tolerance tolerance, double asked) {
    return std::max(tolerance.absolute, tolerance.relative * std::abs(asked)) + rounding.relative * std::abs(asked);
}

bool agrees(const Parameter& parameter, const Value& asked, const Value& found, drivers::Tolerance tolerance) {
    std::vector<double> wanted = numbers_in(asked);
    std::vector<double> given = numbers_in(found);
    if (wanted.empty() || given.empty()) return asked == found;
    // One amplitude stands for all lines.
    if (parameter.role == Role::amplitude && wanted.size() == 1) wanted.resize(given.size(), wanted.front());
    if (parameter.role == Role::amplitude && given.size() == 1) given.resize(wanted.size(), given.front());
    std::ranges::sort(wanted);
    std::ranges::sort(given);
    // A rotator may count from zero again after each turn.
    const bool turns = parameter.role == Role::axis && parameter.dimension == Dimension::angle;
    return std::ranges::equal(wanted, given, [&](double target, double value) {
        const double miss = turns ? std::remainder(value - target, (360_deg).si()) : value - target;
        return std::abs(miss) <= allowance(tolerance, target);
    });
}

Error disagreement(const Parameter& parameter, const Value& asked, const Value& found, Cause cause) {
    const bool past_limits = std::ranges::any_of(numbers_in(found), [&](double number) {
        const double slack = allowance(parameter.tolerance, number);
        // A source that falls below its floor endangers nothing.
        return number > parameter.range.high + slack ||
               (parameter.role == Role::axis && number < parameter.range.low - slack);
    });
    const std::string reading = found == Value() ? "no line" : parameter.format(found);
    const std::string advice = parameter.role == Role::axis
                                   ? "Check that it is free to move, and that nothing else is commanding it"
                                   : "Check that nothing else is commanding it";
    return {past_limits ? Cause::instrument : cause,
            fmt::format("{} reads {}{}, but was set to {}", parameter.name, reading,
                        past_limits ? ", past its limits" : "", parameter.format(asked)),
            advice + (parameter.numeric ? ". If it only rounds, give its device a 'tolerance'" : "")};
}

Task<> confirm_picture(const Parameter& parameter, const Value& asked, Cause otherwise) {
    Instrument& projector = *parameter.instrument;
    if (co_await projector.call(projector.parts().projector->showing())) co_return;
    throw Error(otherwise, fmt::format("{} no longer shows {}", projector.name(), parameter.format(asked)),
                "Check that it is not parked or idle, and that nothing else is commanding it");
}

Task<> confirm_into(std::shared_ptr<Settings> settings, std::size_t index, Cause otherwise) {
    (*settings)[index].value = co_await confirm((*settings)[index], otherwise);
}

}  // namespace

Task<Value> read_steadily(const Parameter& parameter, Value expected) {
    if (!needs_confirming(parameter)) co_return co_await parameter.read();
    std::vector<Value> answers;
    while (std::ssize(answers) < most_looks) {
        Value value = co_await parameter.read();
        const bool is_repeated = value == parameter.last_read || std::ranges::count(answers, value) > 0;
        if (is_repeated || (expected != Value() && agrees(parameter, expected, value, {})))
            co_return parameter.last_read = std::move(value);
        answers.push_back(std::move(value));
    }
    std::ranges::sort(answers, {}, numbers_in);
    co_return parameter.last_read = std::move(answers[answers.size() / 2]);
}

bool needs_confirming(const Parameter& parameter) {
    return parameter.instrument != nullptr && !parameter.instrument->is_ideal() && parameter.role != Role::gate &&
           parameter.role != Role::exposure && (parameter.read || parameter.role == Role::picture);
}

Task<Value> confirm(Assignment setting, Cause otherwise) {
    const Parameter& parameter = *setting.parameter;
    if (parameter.role == Role::picture) {
        co_await confirm_picture(parameter, setting.value, otherwise);
        co_return setting.value;
    }
    const Value asked = parameter.should_read ? parameter.should_read() : setting.value;
    for (int look = 1;; ++look) {
        try {
            const Value found = co_await read_steadily(parameter, asked);
            if (agrees(parameter, asked, found, parameter.tolerance)) co_return found;
            if (look == most_looks) throw disagreement(parameter, asked, found, otherwise);
        } catch (const drivers::NoReading& absent) {
            if (look == most_looks) throw Error(otherwise, absent.problem(), absent.remedy());
        }
        co_await sleep_for(time_between_looks);
    }
}

Task<> confirm_arrival(Assignment move) {
    const Parameter& axis = *move.parameter;
    try {
        axis.last_read = co_await axis.read();
        if (agrees(axis, move.value, axis.last_read, axis.tolerance)) co_return;
    } catch (const drivers::NoReading&) {
        axis.last_read = Value();
    }
    co_await confirm(std::move(move));
}

Task<Settings> confirm_all(Settings settings, Cause otherwise) {
    std::erase_if(settings, [](const Assignment& setting) { return !needs_confirming(*setting.parameter); });
    const auto found = std::make_shared<Settings>(std::move(settings));
    std::vector<Task<>> tasks;
    tasks.reserve(found->size());
    for (std::size_t index = 0; index < found->size(); ++index) tasks.push_back(confirm_into(found, index, otherwise));
    co_await together(std::move(tasks));
    co_return std::move(*found);
}

Task<> require_homed(const Parameter& parameter) {
    if (parameter.role != Role::axis || co_await parameter.motion.homed()) co_return;
    throw drivers::NoReading(parameter.name + " is not homed, so its position is not known", "Run 'lightbench home'");
}

Task<Value> read_reconnecting(const Parameter& parameter) {
    for (bool may_retry = parameter.instrument->connected();; may_retry = false) {
        co_await parameter.instrument->connect();
        try {
            Value value = co_await (parameter.write ? read_steadily(parameter) : parameter.read());
            co_await require_homed(parameter);
            co_return value;
        } catch (const Error& error) {
            if (!may_retry || error.cause() != Cause::link_lost) throw;
        }
    }
}

Task<> ensure_link(Instrument& instrument, const Catalog& catalog) {
    const auto probe = std::ranges::find_if(catalog.all(), [&](const Parameter& each) {
        return each.instrument == &instrument && each.read && each.write && needs_confirming(each);
    });
    if (probe == catalog.all().end()) co_return co_await instrument.connect();
    try {
        co_await read_reconnecting(*probe);
    } catch (const drivers::NoReading&) {
        co_return;  // It answered.
    }
}

}  // namespace lightbench::daemon

#include "daemon/plan/stability.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::daemon {
namespace {

constexpr double readings_a_window = 20;

const Parameter& readable_number(const Catalog& catalog, const std::string& name, const yaml::Node& node) {
    const Parameter& parameter = catalog.at(name, node);
    if (!parameter.read || !parameter.numeric)
        node.fail(name + " is not a number that can be read", "'lightbench devices' shows what is");
    return parameter;
}

StableWait wait_in(const Catalog& catalog, const std::string& name, const yaml::Node& node) {
    node.allow_keys({"within", "for", "deadline", "near", "after"});
    StableWait wait{.reading = &readable_number(catalog, name, node),
                    .window = node["for"].as<Duration>(),
                    .deadline = node["deadline"].as<Duration>()};
    const Dimension dimension = wait.reading->dimension;
    const yaml::Node within = node["within"];
    wait.is_relative = dimension != Dimension::fraction && within.text().ends_with('%');
    wait.within = within.difference(wait.is_relative ? Dimension::fraction : dimension);
    if (!(wait.within > 0)) within.fail("'within' is not above zero", "Say how much the reading may still change");
    if (wait.window <= 0_s) node["for"].fail("'for' is not above zero", "Give a time such as 60 s");
    if (wait.deadline <= wait.window)
        node["deadline"].fail("the deadline would pass before the reading could be stable",
                              "Make it longer than 'for'");
    if (const auto near = node.find("near"); near && parse_quantity(near->text())) {
        wait.near = near->si(dimension);
    } else if (near) {
        const Parameter& target = readable_number(catalog, near->text(), *near);
        if (target.dimension != dimension)
            near->fail(fmt::format("{} is not {}", target.name, noun_for(dimension)), "Name one that is");
        wait.near = &target;
    }
    if (const auto after = node.find("after")) {
        wait.after.emplace();
        for (const yaml::Node& each : after->one_or_more()) wait.after->push_back(&catalog.at(each.text(), each));
    }
    return wait;
}

/// NaN where the instrument has no value just now.
Task<double> number_from(const Parameter& parameter) {
    try {
        const Value value = co_await parameter.read();
        const auto* number = std::get_if<double>(&value);
        co_return number != nullptr ? *number : NAN;
    } catch (const drivers::NoReading&) {
        co_return NAN;
    }
}

/// The latest readings of one wait.
class Watch {
public:
    explicit Watch(const StableWait& watched) : wait(watched) {}

    Task<> read() {
        const auto* fixed = std::get_if<double>(&wait.near);
        if (fixed != nullptr) target_ = *fixed;
        if (const auto* parameter = std::get_if<const Parameter*>(&wait.near))
            target_ = co_await number_from(**parameter);
        const double value = co_await number_from(*wait.reading);
        samples_.push_back({monotonic_now(), value});
        while (samples_.size() > 2 && samples_.back().time - samples_[1].time >= wait.window) samples_.pop_front();
    }

    /// Why it is not stable yet. Empty once it is.
    std::string objection() const {
        const auto text = [&](double value) { return wait.reading->format(value); };
        if (std::ranges::any_of(samples_, [](const Sample& each) { return !std::isfinite(each.value); }))
            return "it has had no value";
        const auto [least, most] = std::ranges::minmax(samples_, {}, &Sample::value);
        const double allowed = wait.within * (wait.is_relative ? std::abs(least.value + most.value) / 2 : 1);
        const std::string range = fmt::format("in the last {} it ranged from {} to {}", to_string(wait.window),
                                              text(least.value), text(most.value));
        if (target_) {
            // A target with no value is near nothing.
            const bool is_near = most.value - *target_ <= allowed && *target_ - least.value <= allowed;
            if (!is_near) return range + ", and should be near " + text(*target_);
        }
        const bool is_whole = samples_.back().time - samples_.front().time >= wait.window;
        return is_whole && most.value - least.value <= allowed ? "" : range;
    }

    const StableWait& wait;

private:
    struct Sample {
        Duration time;
        double value;
    };
    std::deque<Sample> samples_;
    std::optional<double> target_;
};

}  // namespace

bool StableWait::follows(const Parameter* parameter) const {
    return !after || std::ranges::count(*after, parameter) > 0;
}

std::vector<StableWait> read_stable_waits(const Catalog& catalog, const yaml::Node& map) {
    std::vector<StableWait> waits;
    for (const auto& [name, node] : map.entries()) waits.push_back(wait_in(catalog, name, node));
    return waits;
}

void DueWaits::note(const Settings& changes) {
    for (std::size_t index = 0; index < waits_.size(); ++index) {
        if (std::ranges::any_of(changes, [&](const Assignment& each) { return waits_[index].follows(each.parameter); }))
            due_[index] = true;
    }
}

std::vector<const StableWait*> DueWaits::take() {
    std::vector<const StableWait*> due;
    for (std::size_t index = 0; index < waits_.size(); ++index) {
        if (due_[index]) due.push_back(&waits_[index]);
        due_[index] = false;
    }
    return due;
}

Task<> await_stable(std::vector<const StableWait*> waits) {
    const Duration began = monotonic_now();
    const Duration pause = std::ranges::min(waits, {}, &StableWait::window)->window / readings_a_window;
    std::vector<Watch> watches;
    watches.reserve(waits.size());
    for (const StableWait* wait : waits) watches.emplace_back(*wait);
    for (;;) {
        bool all_are_stable = true;
        for (Watch& watch : watches) {
            co_await watch.read();
            const std::string objection = watch.objection();
            if (objection.empty()) continue;
            all_are_stable = false;
            if (monotonic_now() - began < watch.wait.deadline) continue;
            // Not a timeout, which the run would try again.
            throw Error(Cause::instrument,
                        fmt::format("{} was not stable after {}: {}", watch.wait.reading->name,
                                    to_string(watch.wait.deadline), objection),
                        "Resume the run to wait again, or allow more in a new plan");
        }
        if (all_are_stable) co_return;
        co_await sleep_for(pause);
    }
}

}  // namespace lightbench::daemon

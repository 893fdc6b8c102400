#include "daemon/bench/keep_out.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::daemon {
namespace {

/// Rounding must not put a position that is on the surface inside.
constexpr double skin = 1e-13;
constexpr std::size_t most_axes = 8;

Positions after(Positions at, const Settings& moves) {
    for (const auto& [axis, target] : moves) at[axis->index] = std::get<double>(target);
    return at;
}

/// Whether the zone can be entered when each axis may be anywhere in the range that `span` gives for it.
template <class Span>
bool reached(const Zone& zone, Span span) {
    return std::ranges::all_of(zone.conditions, [&](const Zone::Condition& condition) {
        auto [least, most] = span(*condition.axis);
        if (condition.other != nullptr) {
            const auto [low, high] = span(*condition.other);
            least -= high;
            most -= low;
        }
        return most > condition.between.low + skin && least < condition.between.high - skin;
    });
}

/// Whether the move would be clear, but for an overshoot.
bool clear_if_direct(const Zone& zone, const Positions& from, const Positions& to) {
    return !reached(zone, [&](const Parameter& axis) { return std::minmax({from[axis.index], to[axis.index]}); });
}

Zone::Condition parse_condition(const Catalog& catalog, const std::string& subject, const yaml::Node& node) {
    const auto minus = subject.find(" - ");
    Zone::Condition condition{&catalog.axis(subject.substr(0, minus), node), nullptr, drivers::unbounded};
    const Dimension dimension = condition.axis->dimension;
    if (minus != std::string::npos) {
        condition.other = &catalog.axis(subject.substr(minus + 3), node);
        if (condition.other->dimension != dimension)
            node.fail("these axes have different units", "Subtract like from like");
    }
    if (node.is_list()) {
        condition.between = {node.items(2)[0].si(dimension), node.items(2)[1].si(dimension)};
    } else {
        node.allow_keys({"above", "below"});
        if (const auto low = node.find("above")) condition.between.low = low->si(dimension);
        if (const auto high = node.find("below")) condition.between.high = high->si(dimension);
    }
    if (condition.between.low >= condition.between.high) node.fail("this range is empty", "Give the lower end first");
    return condition;
}

/// Whether a move that starts inside the zone goes straight out through the nearer face of each condition that it
/// changes.
bool backs_out(const Zone& zone, const Positions& from, const Positions& to) {
    return std::ranges::all_of(zone.conditions,
                               [&](const Zone::Condition& condition) {
                                   const double start = condition.value(from);
                                   const double change = condition.value(to) - start;
                                   return change == 0 || (change < 0) == (start - condition.between.low <
                                                                          condition.between.high - start);
                               }) &&
           !zone.crossed(to, to);
}

}  // namespace

bool Zone::involves(const Parameter* axis) const {
    return std::ranges::any_of(conditions,
                               [&](const Condition& each) { return each.axis == axis || each.other == axis; });
}

double Zone::distance(const Positions& at) const {
    double sum = 0;
    for (const Condition& condition : conditions) {
        const double value = condition.value(at);
        sum += std::max({0.0, condition.between.low + skin - value, value - condition.between.high + skin});
    }
    return sum;
}

bool Zone::crossed(const Positions& from, const Positions& to) const {
    return reached(*this, [&](const Parameter& axis) {
        const double start = from[axis.index];
        const double end = to[axis.index];
        return std::minmax({start, end, axis.motion.turning_point ? axis.motion.turning_point(start, end) : end});
    });
}

Error Zone::refusal(const Positions& at, std::string_view verb) const {
    std::vector<std::string> where;
    for (const Condition& condition : conditions) {
        for (const Parameter* axis : {condition.axis, condition.other}) {
            if (axis != nullptr) where.push_back(axis->name + " = " + axis->format(at[axis->index]));
        }
    }
    return {Cause::out_of_range,
            fmt::format("moving to {} would {} the keep-out zone '{}'", fmt::join(where, ", "), verb, name),
            "Choose positions and a path outside it"};
}

KeepOut::KeepOut(const Catalog& catalog, const std::optional<yaml::Node>& zones) {
    if (!zones) return;
    for (const auto& [name, node] : zones->entries()) {
        Zone& zone = zones_.emplace_back(Zone{name, {}});
        for (const auto& [subject, range] : node.entries())
            zone.conditions.push_back(parse_condition(catalog, subject, range));
        if (zone.conditions.empty()) node.fail("the zone '" + name + "' names no axis", "Give each axis its range");
    }
    for (const Parameter& parameter : catalog.all()) {
        if (std::ranges::any_of(zones_, [&](const Zone& zone) { return zone.involves(&parameter); }))
            axes_.push_back(&parameter);
    }
    if (axes_.size() > most_axes) zones->fail("the zones involve over 8 axes", "Use limits for some", Cause::too_large);
}

bool KeepOut::involves(const Parameter* axis) const { return std::ranges::find(axes_, axis) != axes_.end(); }

const Zone* KeepOut::obstacle(const Positions& from, const Positions& to) const {
    for (const Zone& zone : zones_) {
        if (zone.crossed(from, to) && !(zone.crossed(from, from) && backs_out(zone, from, to))) return &zone;
    }
    return nullptr;
}

bool KeepOut::order_singly(const Positions& from, const Settings& moves, std::vector<Settings>& legs) const {
    for (std::size_t first = 0; first < moves.size(); ++first) {
        const Positions next = after(from, {moves[first]});
        if (obstacle(from, next) != nullptr) continue;
        Settings rest = moves;
        rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(first));
        legs.push_back({moves[first]});
        if (order_singly(next, rest, legs)) return true;
        legs.pop_back();
    }
    return moves.empty();
}

std::vector<Settings> KeepOut::route(Positions& at, const Settings& moves) const {
    const Positions to = after(at, moves);
    std::vector<Settings> legs;
    if (const Zone* zone = obstacle(at, to)) {
        if (!order_singly(at, moves, legs)) {
            if (!clear_if_direct(*zone, at, to)) throw zone->refusal(to, zone->crossed(to, to) ? "enter" : "cross");
            throw Error(Cause::out_of_range, zone->refusal(to, "overshoot into").problem(),
                        std::string(overshoot_remedy));
        }
    } else {
        legs.push_back(moves);
    }
    at = to;
    return legs;
}

}  // namespace lightbench::daemon

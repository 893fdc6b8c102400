#pragma once

#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// Axis positions in SI units, by parameter index.
using Positions = std::vector<double>;

/// Positions that must never be reached, even in passing: all of its conditions hold there. Its surface is allowed.
struct Zone {
    /// low < axis - other < high, where `other` may be absent.
    struct Condition {
        const Parameter* axis;
        const Parameter* other;
        drivers::Range<double> between;

        double value(const Positions& at) const { return at[axis->index] - (other != nullptr ? at[other->index] : 0); }
    };

    std::string name;
    std::vector<Condition> conditions;

    bool involves(const Parameter* axis) const;
    /// The sum of the distances from its conditions: zero inside.
    double distance(const Positions& at) const;
    /// Whether it can be entered when the axes move from one place to the other, each at any speed.
    bool crossed(const Positions& from, const Positions& to) const;
    Error refusal(const Positions& at, std::string_view verb) const;
};

class KeepOut {
public:
    KeepOut(const Catalog& catalog, const std::optional<yaml::Node>& zones);

    const std::vector<Zone>& zones() const { return zones_; }
    /// The axes that any zone involves.
    const std::vector<const Parameter*>& axes() const { return axes_; }
    bool involves(const Parameter* axis) const;

    /// Splits moves of those axes into legs, one after another, that enter no zone: one leg if they can all move
    /// together. Refuses if there is no such order. `at` ends at the destination.
    std::vector<Settings> route(Positions& at, const Settings& moves) const;

private:
    const Zone* obstacle(const Positions& from, const Positions& to) const;
    bool order_singly(const Positions& from, const Settings& moves, std::vector<Settings>& legs) const;

    std::vector<Zone> zones_;
    std::vector<const Parameter*> axes_;
};

}  // namespace lightbench::daemon

#pragma once

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "sim/bench/optics/hidden.hpp"

namespace lightbench::virtual_bench {

/// Reads hidden errors, draws those that are written as a range, and notes each in `stated`.
class HiddenReader {
public:
    HiddenReader(const yaml::Node& hidden, std::uint64_t seed, std::map<std::string, double>& stated)
        : hidden_(hidden), seed_(seed), stated_(stated) {}

    /// In SI units. A range runs from `least_share` of it to all of it. Each name has a stream of its own, so that
    /// adding an error leaves the others as they were.
    double si(const yaml::Node& node, const std::string& name, Dimension dimension, double least_share = -1) const {
        if (!node.is_map()) return stated_[name] = node.si(dimension);
        const std::string key = fmt::format("{} {}", seed_, name);
        std::seed_seq sequence(key.begin(), key.end());
        std::mt19937 random(sequence);
        const double share = least_share + (1 - least_share) * std::ldexp(random(), -32);
        return stated_[name] = share * node.allow_keys({"within"})["within"].si(dimension);
    }
    template <class Q>
    Q value(const yaml::Node& node, const std::string& name) const {
        return Q::from_si(si(node, name, Q::dimension));
    }

    template <class Q>
    void read(const std::string& key, Q& target) const {
        if (const auto node = hidden_.find(key)) target = value<Q>(*node, key);
    }
    void read(const std::string& key, twin::Offset& target) const {
        if (const auto node = hidden_.find(key)) target = offset(*node, key);
    }
    void read_share(const std::string& key, Fraction& target, Fraction low, Fraction high) const {
        read(key, target);
        if (target >= low && target <= high) return;
        hidden_[key].fail(key + " is out of range", "Give " + to_string(low) + " to " + to_string(high));
    }
    std::optional<int> count(const std::string& key, int most) const {
        const auto node = hidden_.find(key);
        if (!node) return std::nullopt;
        return static_cast<int>(stated_[key] = static_cast<double>(node->integer(0, most)));
    }

    twin::Offset offset(const yaml::Node& node, const std::string& name) const {
        const auto both = node.is_map() ? std::vector{node, node} : node.items(2);
        return {value<Length>(both[0], name + ".x"), value<Length>(both[1], name + ".y")};
    }

private:
    const yaml::Node& hidden_;
    std::uint64_t seed_;
    std::map<std::string, double>& stated_;
};

}  // namespace lightbench::virtual_bench

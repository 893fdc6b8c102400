#pragma once

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// The light on a power meter's head.
class MeterHead {
public:
    explicit MeterHead(const yaml::Node& options) : incident_(options.get("incident", 0.125_mW)) {}

    /// The key is "incident", and the value a power such as 2mW.
    void set(const std::string& key, const std::string& value) {
        choose(key, {"incident"});
        incident_ = parse<Power>(value);
    }
    double watts() const { return incident_.si(); }

private:
    Power incident_;
};

}  // namespace lightbench::virtual_bench

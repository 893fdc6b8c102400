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
    /// From now on it is lit by whatever `light` says.
    void connect(std::function<Power()> light) { light_ = std::move(light); }
    double watts() const { return (light_ ? light_() : incident_).si(); }

private:
    Power incident_;
    std::function<Power()> light_;
};

/// An emulator that has one.
class WithMeterHead {
public:
    virtual ~WithMeterHead() = default;
    virtual MeterHead& head() = 0;
};

}  // namespace lightbench::virtual_bench

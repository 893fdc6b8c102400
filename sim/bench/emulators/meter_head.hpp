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
    /// Puts the `polarizer` and the `spot` of the meter's entry before it.
    void shade(const yaml::Node& options, const Instruments& instruments);
    double watts() const;

private:
    Power incident_;
    std::function<Power()> light_;
    const Emulator* polarizer_ = nullptr;
    const Emulator* stage_ = nullptr;
    std::vector<Length> spot_;  ///< Where the stage's first axes let all the light through.
    Length spot_radius_;
};

/// An emulator that has one.
class WithMeterHead {
public:
    virtual ~WithMeterHead() = default;
    virtual MeterHead& head() = 0;
};

}  // namespace lightbench::virtual_bench

#pragma once

#include <random>

#include "sim/bench/port.hpp"

namespace lightbench::virtual_bench {

struct Pulse {
    Duration time;     ///< On its source's clock, which the time factor does not scale.
    Duration spacing;  ///< Until the next is due.
    bool is_echo = false;
};

/// An emulator with trigger outputs.
class PulseSource {
public:
    virtual ~PulseSource() = default;
    virtual std::vector<std::string> outputs() const = 0;
    /// Calls `look` with the instrument as it is at this time of its own clock.
    virtual void as_at(Duration time, const std::function<void()>& look) = 0;

    std::function<void(std::size_t output, const Pulse& pulse)> on_pulse;
};

/// The wire from one trigger output to the camera.
class TriggerLine {
public:
    TriggerLine(PulseSource& source, std::size_t output, std::uint64_t seed);
    TriggerLine(const TriggerLine&) = delete;
    TriggerLine& operator=(const TriggerLine&) = delete;

    PulseSource& source() const { return source_; }
    /// "drop" or "double" with a fault, or else "heal", "unplug" or "replug".
    void act(const std::string& verb, Fault fault);
    Emulator::State state() const;

    std::function<void(const Pulse& pulse)> receiver;

private:
    void carry(const Pulse& pulse);
    bool strikes(Fault& fault);

    PulseSource& source_;
    std::mt19937_64 random_;
    Fault dropping_;
    Fault doubling_;
    bool is_plugged_ = true;
    int dropped_ = 0;
    int doubled_ = 0;
};

}  // namespace lightbench::virtual_bench

#pragma once

#include "sim/bench/served.hpp"

namespace lightbench::virtual_bench {

/// A phase modulator's controller, served as a remote projector. `SlmPath` has its optics.
class Slm : public Served {
public:
    virtual int levels() const = 0;
    /// Every level is zero at first. Only the loop may call it.
    virtual std::shared_ptr<const Array2<std::uint8_t>> pattern() const = 0;
};

std::unique_ptr<Slm> make_slm(const yaml::Node& entry, const Wiring& wiring);

}  // namespace lightbench::virtual_bench

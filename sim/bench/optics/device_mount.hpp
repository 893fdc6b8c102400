#pragma once

#include "sim/bench/emulator.hpp"
#include "sim/bench/optics/hidden.hpp"

namespace lightbench::virtual_bench {

/// The parts of a device that move one by one: layers on stages of their own, and plates in rotary mounts.
class DeviceMount {
public:
    DeviceMount() = default;
    /// From the file's `light_path`.
    DeviceMount(const yaml::Node& path, const Instruments& instruments, const twin::Design& design);

    /// False where the layers have run into each other, or out of the beam.
    bool place(twin::Design& design, const HiddenErrors& hidden) const;

private:
    std::vector<const Emulator*> stages_;  ///< By layer.
    Length origin_;
    std::map<std::size_t, const Emulator*> rotators_;  ///< By plate.
};

/// Moves a layer along the beam, between the planes on either side. False if it has reached one.
bool move_along_beam(twin::Design& design, int layer, Length distance);

}  // namespace lightbench::virtual_bench

#pragma once

#include "sim/twin/optics/layout.hpp"

namespace lightbench::twin {

/// The transfer function of one medium, at the frequencies from zero to each half band, as the spectrum of the
/// Rayleigh-Sommerfeld kernel under a window.
///
/// A `TransferLaw` can fade light out only over several Fresnel zones, and between small planes that doubles the
/// period. A window on the kernel itself needs only a few samples.
Field windowed_transfer(Space::Slab slab, const PerAxis<Crossing>& crossings);

}  // namespace lightbench::twin

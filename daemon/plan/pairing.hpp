#pragma once

#include "drivers/triggering.hpp"

// Which frame of a triggered camera shows which pattern of a sequence. The order of arrival proves nothing: one pulse
// that is lost and one that is doubled leave the count right, and all frames between them shifted.
namespace lightbench::daemon {

/// By the place in the sequence. Null where no frame is known to belong to it.
using Pairing = std::vector<const Frame*>;

/// The frames of the first and last pulses fix where every other is due, and a frame is paired only if its timestamp
/// is there. No value without those two, or if the camera's counter does not rise.
std::optional<Pairing> pair_by_time(std::span<const drivers::TimedFrame> frames, std::size_t pulses, Duration period);

/// Puts markers round some patterns: a black pattern, and copies of a bright one among them. They show what
/// timestamps cannot: a camera whose pixels lag behind its stamps, and a projector that plays its previous sequence.
class MarkedSequence {
public:
    static constexpr std::size_t markers = 6;

    /// Successive sequences must differ in `is_odd`.
    MarkedSequence(const std::vector<drivers::PlacedPattern>& patterns, bool is_odd);

    const std::vector<drivers::PlacedPattern>& all() const { return all_; }
    /// Of the pattern with this index.
    static std::size_t place_of(std::size_t index) { return index + 3; }
    /// Apart from noise, frames that should be alike must differ much less than those that should not.
    bool bears_out(const Pairing& pairing) const;

private:
    std::vector<drivers::PlacedPattern> all_;
    std::vector<std::size_t> black_;
    std::vector<std::size_t> bright_;
};

}  // namespace lightbench::daemon

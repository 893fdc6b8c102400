#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

inline constexpr int most_levels = 256;

/// What a `Projector` also is if it can take grey patterns, as a phase modulator does.
class GreyProjector {
public:
    virtual ~GreyProjector() = default;
    /// Each value of a pattern is then a level below this. Zero if it has only mirrors after all.
    virtual int levels() const = 0;
    /// The last pattern that it took. Null if there is none, or the link has been lost since.
    virtual std::shared_ptr<const Pattern> shown() const = 0;
};

/// Zero unless the device is a projector that takes grey patterns.
inline int levels_of(const Parts& parts) {
    const auto* grey = dynamic_cast<const GreyProjector*>(parts.projector);
    return grey != nullptr ? grey->levels() : 0;
}

}  // namespace lightbench::drivers

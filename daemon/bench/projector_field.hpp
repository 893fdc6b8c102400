#pragma once

#include "daemon/bench/instrument.hpp"
#include "drivers/pattern.hpp"

namespace lightbench::daemon {

/// A projector's `field`: where on its mirrors a small picture goes. Each pixel becomes a square of mirrors.
struct ProjectorField {
    /// No value if the projector's entry in the bench file has no `field`.
    static std::optional<ProjectorField> of(const Instrument& projector);

    /// For a picture of `pixels`.
    std::shared_ptr<const drivers::Pattern> on_mirrors(const drivers::Pattern& picture) const;
    /// Of the mirrors that it covers.
    Shape extent() const;

    Shape mirrors;
    Shape pixels;
    Shape layout;  ///< The grid on which the pixels lie, in reading order.
    int side = 1;
    int spacing = 1;
    int top = 0;
    int left = 0;
};

/// Where on the mirrors a picture goes, which is of their size or of their field's.
drivers::PlacedPattern place(const std::shared_ptr<const drivers::Pattern>& picture,
                             const std::optional<ProjectorField>& field);

}  // namespace lightbench::daemon

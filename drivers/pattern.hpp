#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

/// A pattern with its first mirror at this row and column, and dark mirrors all round it.
struct PlacedPattern {
    std::shared_ptr<const Pattern> pattern;
    int top = 0;
    int left = 0;
};

/// Refuses a shape that is not that of the `mirrors`.
void require_mirror_shape(Shape shape, Shape mirrors);

}  // namespace lightbench::drivers

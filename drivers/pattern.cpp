#include "drivers/pattern.hpp"

#include <fmt/format.h>

namespace lightbench::drivers {

void require_mirror_shape(Shape shape, Shape mirrors) {
    if (shape == mirrors) return;
    throw Error(Cause::bad_input,
                fmt::format("the image has {} x {} pixels, and the mirror array {} x {}", shape.rows, shape.columns,
                            mirrors.rows, mirrors.columns),
                "Place it on a black image of that size");
}

}  // namespace lightbench::drivers

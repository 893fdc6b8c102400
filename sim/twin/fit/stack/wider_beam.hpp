#pragma once

#include "common/array.hpp"

namespace lightbench::twin {

/// Whether enough light lies along the field's edge for that edge to diffract.
bool is_lit_at_edge(const Field& field);

/// The field with `margin` more pixels on each side, over which the light at its edge goes on and then fades.
Field continued(const Field& field, int margin);

/// Undoes `continued`.
Field without_margin(const Field& field, int margin);

}  // namespace lightbench::twin

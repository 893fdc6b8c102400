#pragma once

#include <optional>

#include "common/pixel_packing.hpp"

namespace lightbench::drivers::camera {

using lightbench::Packing;
using lightbench::PixelFormat;
using lightbench::unpack;

/// No value for a format that is not raw, or is unknown.
std::optional<PixelFormat> from_v4l2(std::uint32_t four_characters);
std::optional<PixelFormat> from_genicam(std::uint32_t code);
/// What a sensor sends to its host.
std::optional<PixelFormat> from_media_bus(std::uint32_t code);

}  // namespace lightbench::drivers::camera

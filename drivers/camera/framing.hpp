#pragma once

#include "common/yaml.hpp"
#include "drivers/camera/pixel_codec.hpp"

namespace lightbench::drivers::camera {

/// Of any sensor or mirror array.
inline constexpr int longest_side = 16384;

/// In the pixels of the whole sensor.
struct Region {
    int top = 0;
    int left = 0;
    Shape shape;

    bool operator==(const Region&) const = default;
};

/// What a bench file keeps of a camera's frames. We crop and flip them ourselves, since cameras differ in what that
/// does to the colour tile, and some do not say.
class Framing {
public:
    explicit Framing(const yaml::Node& options);

    /// Refuses a region that does not lie within `available`.
    Region region_within(Region available) const;
    SensorFormat format_of(Region delivered, PixelFormat pixels) const;
    RawImage apply(RawImage frame, Region delivered) const;

private:
    Length pitch_;
    std::optional<Region> region_;
    Place region_place_;
    bool flip_columns_ = false;
    bool flip_rows_ = false;
};

/// From `[rows, columns]`.
Shape shape_of(const yaml::Node& pixels);

}  // namespace lightbench::drivers::camera

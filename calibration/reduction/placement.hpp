#pragma once

#include "calibration/reduction/correction.hpp"
#include "calibration/scene.hpp"

namespace lightbench::calibration {

/// From +x towards +y.
twin::Offset turned(const twin::Offset& offset, Angle angle);

/// The three ways in which the sensor sees the object. Each has a registration of its own.
enum class View { forward, backward, device_out };
/// The device-out view comes first: it shows the sensor's orientation whatever the device does.
inline constexpr std::array all_views{View::device_out, View::forward, View::backward};

View view_of(const Scene& scene);
std::string name_of(View view);
Subject registration_subject(View view);

/// How a frame's rows and columns lie, to the nearest quarter turn: it is flipped first, and then transposed.
struct Orientation {
    bool flip_x = false;
    bool flip_y = false;
    bool transposed = false;

    bool mirrored() const { return (flip_x != flip_y) != transposed; }
    Image upright(const Image& as_framed) const;
    Image as_framed(const Image& upright) const;
};

/// The first is the one that changes nothing.
std::span<const Orientation, 8> all_orientations();

/// Where the sensor lies in the field, which is the design's output plane.
struct Placement {
    twin::Offset offset;  ///< Of the frame's centre, from the field's.
    Angle rotation;       ///< Of the upright frame, as in `twin::OutputPlane`.
    Orientation orientation;

    /// Refuses a registration that found none, with its cause.
    static Placement from(const Record& registration);
    static bool is_in(const Record& registration);
    void store_in(Record& registration) const;

    /// The column and row, from the frame's corner, of a `place` in the field.
    std::array<double, 2> on_frame(const SensorFormat& sensor, const twin::Offset& place) const;
};

/// Joins the sensor's pixels to the field's.
class FieldMap {
public:
    enum class Margin {
        for_mosaic,  ///< The window starts on a whole colour tile, and has room for interpolating the planes.
        none,
    };

    FieldMap(const SensorFormat& sensor, const twin::OutputPlane& field, const Placement& placement,
             Margin margin = Margin::for_mosaic);

    /// Refuses a field that the frame does not hold whole.
    void require_whole() const;
    /// Refuses a field of which the frame holds too little to score.
    void require_most() const;
    /// How far the field reaches beyond the frame, in whole pixels.
    int overhang() const;
    /// The share of each of the field's pixels that the frame holds.
    Image coverage() const;

    /// The part of the frame that holds the field.
    const Window& window() const { return window_; }
    /// The window's pixels, upright, as the twin's output plane.
    const twin::OutputPlane& sensor_plane() const { return sensor_plane_; }
    const Orientation& orientation() const { return placement_.orientation; }

    /// The mean of `window_image` over each pixel of the field, weighted by area. Beyond the frame it counts as 0.
    Image resample(const Image& window_image) const;

private:
    struct Point {
        double x;
        double y;
    };
    /// From a place in the frame, in pixels from its corner, to one in the field, in metres from its centre.
    Point in_field(Point in_frame) const;

    SensorFormat sensor_;
    twin::OutputPlane field_;
    Placement placement_;
    Window window_;
    double beyond_frame_ = 0;  ///< In pixels.
    twin::OutputPlane sensor_plane_;
};

}  // namespace lightbench::calibration

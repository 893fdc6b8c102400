#pragma once

#include "calibration/procedures/geometry.hpp"

// Looking over a whole sensor for an object's shadow, with the device out and nothing calibrated.
namespace lightbench::calibration {

/// The counts, with a value for each tile of a colour mosaic.
Image grey_of(const Frame& frame, const SensorFormat& sensor);

/// The calibration object's shadow.
struct Shadow {
    Window window;        ///< Of the grey image. It has room for wherever the device may send the light.
    Placement placement;  ///< Of that window, were the object in its place.
    Length distance;      ///< From object to sensor, less the design's.
};

/// All of its images are those of `grey_of`, less a dark one.
class ShadowFinder {
public:
    ShadowFinder(const Context& context, Length line);

    /// Whether part of the image is clearly brighter than the rest. Hot pixels do not count.
    bool shows_patch(const Image& grey) const;

    struct Match {
        std::string object;
        Shadow rough;
        double pcc = 0;
    };
    /// The one among `objects` whose shadow the image shows. No value if it is like none of them.
    std::optional<Match> identify(const Image& grey, const std::vector<std::string>& objects);
    /// Measures a shadow that lies within the window of `before`. No value if it has gone.
    std::optional<Shadow> follow(const Image& grey, const Shadow& before) const;

    /// For matching the window of `shadow`, as if it were the frame of a calibrated monochrome sensor.
    Context context_for(const Shadow& shadow) const;
    Snapshot snapshot_of(const Image& grey, const Shadow& shadow, const Scene& scene) const;
    /// The column and row of the whole frame at which the field's centre lies, if the object is `off` its place.
    std::array<double, 2> centre_on_frame(const Shadow& shadow, const twin::Offset& off) const;

private:
    Image predicted(const std::string& object, Length distance) const;
    std::optional<Located> located(const Image& grey, const Shadow& near, const std::string& object) const;

    const Context& context_;
    Length line_;
    int tile_;
    Length cell_;  ///< The pitch of a grey image.
    int binning_;  ///< Of a grey image, for a search over all of it.
    std::map<std::string, Image> predictions_;
};

}  // namespace lightbench::calibration

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/array.hpp"
#include "common/units.hpp"

namespace lightbench {

/// The colour filter tile, named from the top-left pixel of the frame.
enum class Mosaic { rggb, grbg, gbrg, bggr, mono };

std::string_view name_of(Mosaic mosaic);
/// Reads RGGB, GRBG, GBRG, BGGR or mono, in any letter case.
Mosaic parse_mosaic(std::string_view name);

/// What a camera's frames are like.
struct SensorFormat {
    Shape shape;
    Mosaic mosaic = Mosaic::mono;
    int bits = 12;  ///< Counts lie in the low bits. 0 where the frames are floats.
    Length pitch;
    int top = 0;  ///< The frame's corner on the whole sensor.
    int left = 0;
    /// Set where the frames are floats, in the SI unit of this. They have no full scale.
    std::optional<Dimension> floats;

    bool operator==(const SensorFormat&) const = default;
};

std::string describe(const SensorFormat& format);

/// A frame's values: a sensor's counts, or floats. A float that is not finite marks a pixel that clips or has no value.
class Pixels {
public:
    Pixels() = default;
    Pixels(std::nullptr_t) {}
    /// `Array` is a `RawImage` or an `Image`.
    template <class Array>
    Pixels(std::shared_ptr<Array> values) : values_(std::shared_ptr<const Array>(std::move(values))) {}

    /// Calls `use` with the `RawImage` or the `Image`.
    template <class Use>
    decltype(auto) visit(Use&& use) const {
        return std::visit([&](const auto& values) -> decltype(auto) { return use(*values); }, values_);
    }
    explicit operator bool() const {
        return std::visit([](const auto& values) { return values != nullptr; }, values_);
    }
    Shape shape() const {
        return visit([](const auto& values) { return values.shape(); });
    }
    /// Null where they are counts.
    const Image* floats() const;
    /// These give the counts, and refuse floats.
    const RawImage& operator*() const;
    const RawImage* operator->() const { return &**this; }

private:
    std::variant<std::shared_ptr<const RawImage>, std::shared_ptr<const Image>> values_;
};

/// One exposure, as the camera gave it.
struct Frame {
    Pixels pixels;
    Duration exposure;  ///< What the camera really used.
};

/// One spectral line of the illumination.
struct SpectralLine {
    Length wavelength;
    Fraction amplitude = 100_percent;

    bool operator==(const SpectralLine&) const = default;
};

}  // namespace lightbench

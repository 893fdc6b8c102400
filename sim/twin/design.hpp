#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "common/array.hpp"
#include "common/files.hpp"
#include "common/units.hpp"
#include "sim/twin/material.hpp"
#include "sim/twin/polarization.hpp"
#include "sim/twin/slab/slab.hpp"

namespace lightbench::twin {

/// Where a plane's centre lies, from the optical axis.
struct Offset {
    Length x;
    Length y;

    bool operator==(const Offset&) const = default;
};

enum class Encoding { intensity, amplitude, field };

/// The beam that lights the input, centred on the axis. By default it is an even plane wave along the axis.
struct Illumination {
    Angle tilt_x;  ///< A positive one sends the light towards +x.
    Angle tilt_y;
    Curvature curvature;  ///< One over the wavefront's radius; positive where the beam spreads.
    Falloff falloff;      ///< The amplitude goes as exp(-falloff r^2), so this is one over the waist squared.

    bool operator==(const Illumination&) const = default;
};

/// How light crosses an etched layer.
enum class ReliefOptics {
    thick,  ///< It diffracts inside the relief, and loses one reflection.
    thin,   ///< It only gains a phase.
    /// As `thick`, but each image's own light goes through the relief, where `thick` sends one plane wave for all.
    slices,
};

/// As a design file writes them, in the order of `ReliefOptics`.
std::vector<std::string> relief_names();

struct InputPlane {
    Shape pixels;
    Length pitch;
    Offset offset;
    Encoding encodes = Encoding::intensity;

    bool operator==(const InputPlane&) const = default;
};

struct OutputPlane {
    Shape pixels;
    Length pitch;
    Offset offset;
    Angle rotation;  ///< About the plane's centre. A positive one turns its x axis towards +y.
    Length cover;    ///< Of glass with an index of 1.52. It takes the place of its equivalent in air in the last gap.
    Length blur;     ///< The standard deviation of a Gaussian that spreads the intensity.
    Fraction background;  ///< Even stray light, as a share of the image's mean.

    bool operator==(const OutputPlane&) const = default;
};

/// The values of a layer's features. They never change, so copies are cheap and caches can tell them apart.
class Relief {
public:
    Relief() : Relief(Image()) {}
    explicit Relief(Image values);

    const Image& values() const { return *values_; }
    Shape shape() const { return values_->shape(); }
    /// The least value and the greatest.
    std::pair<float, float> range() const { return range_; }
    std::uint64_t fingerprint() const { return fingerprint_; }

    bool operator==(const Relief& other) const { return fingerprint_ == other.fingerprint_; }

private:
    std::shared_ptr<const Image> values_;
    std::uint64_t fingerprint_;
    std::pair<float, float> range_;
};

struct Layer {
    enum class Kind {
        levels,  ///< The relief counts steps of `step` in `material`.
        phase,   ///< The relief is in radians, at every wavelength.
    };

    /// The side on which an etched layer has its air.
    enum class Facing { input, output };

    Kind kind = Kind::levels;
    Relief relief;
    Length pitch;
    Offset offset;
    Length step;
    Material material;
    /// Makes a phase layer geometric. This share of the light changes its handedness, and gains the phase if it came
    /// left-handed, or loses it. The rest passes unchanged.
    std::optional<Fraction> conversion;
    Angle rotation;                ///< About the layer's centre. A positive one turns its x axis towards +y.
    Length rounding;               ///< The standard deviation of a Gaussian that smooths the heights.
    std::optional<Facing> facing;  ///< With none, `Design::facing` works it out.
    /// What the foundry was asked for, where its etch came out at another `step`. Only masks depend on it.
    std::optional<Length> ordered_step;

    /// The phase that one unit of the relief adds.
    double radians_per_unit(Length wavelength) const;

    bool operator==(const Layer&) const = default;
};

struct Gap {
    Length length;  ///< A negative gap undoes a positive one.
    Material medium;

    bool operator==(const Gap&) const = default;
};

/// A piece of ordinary optics. It has no thickness, and unlike a layer it is neither trained nor fitted.
struct Element {
    enum class Kind { aperture, lens, mask };

    Kind kind = Kind::aperture;
    int after = 0;  ///< How many entries of the stack come before it.
    Offset offset;
    Length diameter;  ///< Zero for a rectangular aperture, a lens with no rim, and a mask.
    Length width;     ///< Of a rectangular aperture, along x.
    Length height;
    Length focal_length;  ///< In air, and the same at every wavelength.
    Length pitch;         ///< Of a mask's pixels.
    Relief real;          ///< A mask multiplies the amplitude by real + j imaginary.
    Relief imaginary;

    /// Whether turning it about its centre changes nothing.
    bool is_round() const { return kind == Kind::lens || diameter > Length(); }

    bool operator==(const Element&) const = default;
};

/// A microscope that images the end of the stack onto the sensor, upright and free of aberration. Every length of the
/// output plane is then one on the sensor.
struct Microscope {
    double numerical_aperture = 1;
    double magnification = 1;

    bool operator==(const Microscope&) const = default;
};

/// A square of the output plane, whose light votes for one class.
struct Region {
    std::string name;
    Offset centre;  ///< From the output's.
    Length size;

    bool operator==(const Region&) const = default;
};

/// An optical system. It is cheap to copy, and any part may be edited.
struct Design {
    InputPlane input;
    std::vector<std::variant<Gap, Layer>> stack;  ///< From the input to the output.
    OutputPlane output;
    std::optional<Slab> slab;                  ///< With none, the light crosses free space.
    std::optional<Polarization> polarization;  ///< Of the incident light. Plates and geometric layers need it.
    std::vector<Plate> plates;                 ///< From the input to the output.
    std::vector<Region> regions;               ///< Of a classifier, in the order of its labels.
    Illumination illumination;
    ReliefOptics relief_model = ReliefOptics::thick;
    std::vector<Element> elements;  ///< From the input to the output.
    std::optional<Microscope> objective;

    double magnification() const { return objective ? objective->magnification : 1; }
    int layer_count() const;
    int gap_count() const;
    /// Layers and gaps are each counted from 0, starting at the input.
    Layer& layer(int index);
    const Layer& layer(int index) const;
    Gap& gap(int index);
    const Gap& gap(int index) const;
    /// Whether a layer has a gap on each side, and touches only round elements.
    bool stands_alone(int layer) const;
    /// As the layer says; otherwise towards its one gap of air, or else towards the output.
    Layer::Facing facing(int layer) const;

    bool operator==(const Design&) const = default;
};

/// Reads a design file and, through its `FileSet`, the layers that it names.
Design load_design(const File& file);

/// A design as files that stand alone, by name: `stem`.yaml, and `stem`-layer1.png or .npy and so on.
FileSet::Contents design_files(const Design& design, const std::string& stem);
/// Writes the design to `path`, and its layers beside it.
void save_design(const Design& design, const std::filesystem::path& path);

/// The device turned 180 degrees about y, between an object and a sensor that stay: its layers are swapped and
/// mirrored in x, and the gaps before the first layer and after the last are unchanged.
///
/// The device reaches from the first layer to the last, with the elements that touch them. In a design with no
/// layer, it reaches from the first element to the last.
Design turned_round(const Design& design);

/// The device taken out: air over the same distance. The plates and elements outside it stay.
Design without_device(const Design& design);

}  // namespace lightbench::twin

#pragma once

#include <memory>
#include <string>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// Backward, object and sensor change sides and the device stays. A bench turns the device: see `turned_round`.
enum class Direction { forward, backward };

std::string_view name_of(Direction direction);

/// The design with this gap before its sensor. Where the sensor touches a plane, a gap of air is added.
Design at_distance(Design design, Length distance, Direction direction);

struct Light {
    Length wavelength;
    Length bandwidth;  ///< The full width of a flat band.
    Direction direction = Direction::forward;
    /// Above zero, the grid is no finer than this. That leaves out steep rays, and nothing checks what it costs.
    Length sampling;
};

enum class Processor {
    automatic,  ///< A GPU where there is one, and otherwise the CPU.
    cpu,
    cuda,
};

struct TwinOptions {
    Processor processor = Processor::automatic;
    DataSize memory_limit = 4000_MB;  ///< For one image. What needs more is refused.
    DataSize cache_size = 400_MB;
    /// Where the grid or the band has to be refined, the relative L2 error at which that stops.
    Fraction tolerance = 1_percent;
};

/// The complex amplitude that `values` encode. Refuses the wrong shape, and values that the encoding cannot have.
Field amplitude_of(const InputPlane& input, Field values);
Field amplitude_of(const InputPlane& input, const Image& values);

class Solver;

/// Predicts what a sensor sees. Thread-safe; one serves any number of designs, and caches what they have in common.
class Twin {
public:
    explicit Twin(TwinOptions options = {});
    ~Twin();
    Twin(const Twin&) = delete;
    Twin& operator=(const Twin&) = delete;

    /// The mean intensity over each output pixel, for unit incident intensity. `input` has the shape of the design's
    /// input plane, and is read as that plane encodes it. Throws where it cannot give a correct result.
    Image simulate(const Design& design, const Image& input, const Light& light) const;
    Image simulate(const Design& design, const Field& input, const Light& light) const;
    /// For many inputs, already turned into complex amplitudes. It gives the same images, sooner.
    std::vector<Image> simulate_amplitudes(const Design& design, std::span<const Field> amplitudes,
                                           const Light& light) const;

    /// The complex amplitude at the centre of each output pixel. Refuses light that has no one field: a band, or two
    /// polarizations.
    std::vector<Field> simulate_fields(const Design& design, std::span<const Field> amplitudes,
                                       const Light& light) const;

    /// "cpu", or the GPU's name.
    std::string processor_name() const;

    /// For training and fitting, which choose their own grids.
    Solver& solver() const { return *solver_; }

private:
    std::unique_ptr<Solver> solver_;
};

}  // namespace lightbench::twin

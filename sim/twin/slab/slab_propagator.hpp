#pragma once

#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/slab/crossing.hpp"

namespace lightbench::twin {

/// Carries light of one wavelength through a slab, and derivatives back, as `Propagator` does in free space.
///
/// A slab is a small matrix from couplers to ports. That is found once, by sending each port's mode backward, so an
/// input costs next to nothing, and the gradient of a whole batch is one pass for each port.
class SlabPropagator {
public:
    /// Refuses a slab that needs more than `memory_limit`.
    SlabPropagator(const Design& design, Length wavelength, SharedCache& cache, DataSize memory_limit);

    struct Trace {
        Field input;
        Samples at_ports;
    };

    /// A row for each port: its amplitude for unit amplitude in each coupler.
    const Field& transfer() const { return transfer_; }

    /// The power in each port, where a fully lit coupler launches 1.
    Image forward(const Field& input, Trace* trace = nullptr) const;
    void backward(const Trace& trace, const Image& output_gradient);
    /// With respect to each layer's phases, summed over the calls of `backward` since last asked.
    std::vector<Image> relief_gradients();

private:
    /// Gaussian modes side by side, each of unit power.
    struct Modes {
        Grid grid;
        Band<float> shapes;  ///< A row for each mode.
    };
    struct Row {
        Grid grid;
        Band<float> cells;  ///< From samples to the integral over each cell.
    };
    struct Shifters {
        std::shared_ptr<const Row> row;
        Samples by_cell;  ///< The transmission.
        Samples sampled;
        std::vector<Samples> from_ports;  ///< Each port's mode, carried back to just behind the row.
    };

    static Modes modes_of(int count, Length pitch, Length waist, double spacing);
    static Row row_of(const Layer& layer, double spacing);
    void find_transfer();

    double radians_per_unit_;
    std::shared_ptr<const Modes> couplers_;
    std::shared_ptr<const Modes> ports_;
    std::vector<Shifters> layers_;
    std::vector<SlabCrossing> crossings_;
    Field transfer_;
    Field transfer_gradient_;
};

/// The power in each port for each of `amplitudes`, averaged over the light's band.
std::vector<Image> port_powers(const Design& design, std::span<const Field> amplitudes, const Light& light,
                               SharedCache& cache, DataSize memory_limit);

}  // namespace lightbench::twin

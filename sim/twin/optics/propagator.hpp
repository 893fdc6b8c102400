#pragma once

#include "sim/twin/backend/backend.hpp"
#include "sim/twin/optics/layout.hpp"
#include "sim/twin/optics/transmissions.hpp"

namespace lightbench::twin {

/// Carries light along one path on one layout, and derivatives back along it. Only `forward` is thread-safe.
///
/// A derivative g of a loss with respect to a complex value u means that the loss changes by Re(g du).
class Propagator {
public:
    Propagator(Path path, std::shared_ptr<const Layout> layout, Backend& backend, SharedCache& cache,
               const Transmissions& transmissions);

    /// The one or two scalar beams that make up the light in a plane. Each has a derivative of its own.
    using Fields = std::vector<Buffer<Complex>>;

    /// What `backward` needs to know of a forward pass.
    struct Trace {
        Field input;
        /// At each later screen, and last at the sensor. Where the sensor is taken in passes, the last is instead the
        /// light that sets out for it.
        std::vector<Fields> arriving;
    };

    /// The mean intensity over each pixel of the sensor, for the complex amplitude `input`.
    Image forward(const Field& input, Trace* trace = nullptr) const;

    /// The complex amplitude at the centre of each pixel, at the end of a pass.
    Field field_of(const Trace& trace) const;

    /// The same as `forward` for the input of `trace`, which `other` made on this layout. It starts where the two paths
    /// part.
    Image forward_beside(const Propagator& other, const Trace& trace) const;

    /// Takes the derivative with respect to the pass's output, and adds to those that `relief_gradients` gives.
    /// Stores the derivative with respect to the input, where asked.
    void backward(const Trace& trace, const Image& output_gradient, Field* input_gradient = nullptr);

    /// The derivatives with respect to each layer's relief, summed over the calls of `backward` since last asked.
    std::vector<Image> relief_gradients();

private:
    enum class Towards { cells, samples };

    BandBuffer<Complex> band(const Grid& grid, const Cells& cells, double unit, Towards towards) const;
    Buffer<Complex> resample_screen(std::size_t screen, const Buffer<Complex>& values, Towards towards) const;
    BandBuffer<float> sensor_band(int axis, Towards towards, int pass = 0) const;
    bool is_crossed_in_passes(std::size_t space) const {
        return space + 1 == path_.spaces.size() && layout_->sensor_passes > 1;
    }
    /// These take the light that sets out for the sensor, before it is multiplied by the last of `screens_`.
    Buffer<Complex> rows_of_pass(const Buffer<Complex>& leaving, int pass) const;
    Image sensed_in_passes(const Buffer<Complex>& leaving) const;
    Buffer<Complex> back_in_passes(const Buffer<Complex>& leaving, const Buffer<float>& by_pixel) const;
    template <class T>
    Buffer<T> turned(std::size_t plane, const Buffer<T>& values, Angle angle) const;
    /// Goes on from `fields`, which have arrived at the screen before `space` and lie on its axes.
    Image forward_from(std::size_t space, Fields fields, Trace* trace) const;
    bool crosses_like(const Propagator& other, std::size_t space) const;
    Buffer<Complex> through_slices(std::size_t screen, const Buffer<Complex>& arriving) const;
    Buffer<Complex> sampled_beam() const;
    void add_background(Image& image) const;
    /// None unless the screen is a geometric layer.
    std::span<const Coupling> couplings_at(std::size_t screen) const;
    /// Of all that the values of a screen's cells depend on.
    Key screen_key(std::size_t screen) const;
    Buffer<Complex> sampled_screen(std::size_t screen, const Coupling* coupling = nullptr) const;
    Buffer<Complex> coupled_transmission(std::size_t screen, const Coupling& coupling) const;
    /// Through a screen's couplings: from `Coupling::from` to `Coupling::to` for light, and back for derivatives.
    Fields mixed(std::size_t screen, const Fields& fields, int Coupling::* from, int Coupling::* to) const;
    Convolution convolution(std::size_t space, bool transposed, int pass = 0) const;
    ConvolutionAxis convolution_axis(std::size_t space, int axis, bool transposed, int pass) const;
    Buffer<Complex> layer_transmission(std::size_t screen) const;
    /// The values of a screen's cells, times its apertures and masks.
    Buffer<Complex> through_stops(std::size_t screen, const Buffer<Complex>& cells) const;
    /// Its samples, which count as ones while they are empty, times its lenses.
    Buffer<Complex> through_lenses(std::size_t screen, const Buffer<Complex>& samples) const;
    Buffer<Complex> source(const Field& input) const;
    void add_screen_gradients(std::size_t screen, const Fields& arriving, const Fields& gradients);
    void add_relief_gradients(std::size_t screen, const Buffer<Complex>& values, const Buffer<Complex>& gradient);

    Path path_;
    std::shared_ptr<const Layout> layout_;
    Backend& backend_;
    SharedCache& cache_;
    const Transmissions& transmissions_;
    /// The first is the beam, with the lenses that touch the input. Empty for a plain beam, and for geometric and
    /// sliced layers.
    std::vector<Buffer<Complex>> screens_;
    std::vector<Fields> couplers_;  ///< By screen: each of its couplings, sampled.
    std::vector<Convolution> convolutions_;
    PerAxis<BandBuffer<float>> to_pixels_;
    Buffer<Complex> touching_input_;  ///< The transmission of the layers and stops in the first screen.

    std::vector<Convolution> transposed_convolutions_;
    PerAxis<BandBuffer<float>> from_pixels_;
    std::vector<Fields> screen_gradients_;   ///< By screen: one, or one for each coupling.
    std::vector<Buffer<Complex>> by_phase_;  ///< By layer: its cells' values times their derivatives.
};

}  // namespace lightbench::twin

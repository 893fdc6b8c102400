#pragma once

#include <cmath>

#include "common/array_file.hpp"
#include "common/metrics.hpp"
#include "sim/twin/study/errors.hpp"
#include "sim/twin/twin.hpp"
#include "tests/support.hpp"

namespace lightbench::twin {

using ::testing::HasSubstr;
using testing::refusal;
using testing::ScratchFolder;

inline std::filesystem::path cases_folder() { return testing::source_folder() / "tests/sim/twin/cases"; }

inline double relative_error(const Image& image, const Image& expected) {
    EXPECT_EQ(image.shape(), expected.shape());
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < std::min(image.size(), expected.size()); ++i) {
        error += std::pow(image.data()[i] - expected.data()[i], 2);
        size += std::pow(expected.data()[i], 2);
    }
    return std::sqrt(error / size);
}

/// `value(y, x)` at each pixel's centre, in micrometres from the middle.
template <class T, class Value>
Array2<T> drawn(Shape shape, Length pitch, Value value) {
    Array2<T> image(shape);
    const double step = pitch / 1_um;
    for (int y = 0; y < shape.rows; ++y) {
        for (int x = 0; x < shape.columns; ++x) {
            image(y, x) =
                static_cast<T>(value((y - (shape.rows - 1) / 2.0) * step, (x - (shape.columns - 1) / 2.0) * step));
        }
    }
    return image;
}

inline Image noise(Shape shape, double highest, int seed) {
    Draws draws(seed, 0);
    return drawn<float>(shape, 1_um, [&](double, double) { return draws.between(0, highest); });
}

inline Layer phase_layer(Image phases, Length pitch, Offset offset = {}) {
    return {Layer::Kind::phase, Relief(std::move(phases)), pitch, offset};
}

inline Layer etched_layer(Image levels, Length pitch, Offset offset = {}) {
    return {Layer::Kind::levels, Relief(std::move(levels)), pitch, offset, 110_nm, Material::named("fused-silica")};
}

/// Two thin, rough layers, with nothing symmetric about them.
inline Design small_design() {
    Design design{{{8, 10}, 4_um, {1_um, -2_um}, Encoding::amplitude},
                  {Gap{120_um}, etched_layer(noise({24, 20}, 6, 1), 2_um), Gap{200_um, Material::named("fused-silica")},
                   phase_layer(noise({18, 22}, 3, 2), 2.2_um, {3_um, 1_um}), Gap{90_um}},
                  {{20, 24}, 2_um, {-1_um, 0.5_um}}};
    design.relief_model = ReliefOptics::thin;
    return design;
}

inline Layer geometric_layer(Image phases, Length pitch, Fraction conversion) {
    Layer layer = phase_layer(std::move(phases), pitch);
    layer.conversion = conversion;
    return layer;
}

/// Two geometric layers round an etched one, among plates at odd angles.
inline Design polarizing_design() {
    Design design = small_design();
    design.stack = {Gap{120_um}, geometric_layer(noise({14, 12}, 3, 3), 3_um, 70_percent),
                    Gap{100_um}, etched_layer(noise({16, 16}, 6, 1), 2_um),
                    Gap{100_um}, geometric_layer(noise({12, 14}, 3, 4), 3_um, 85_percent),
                    Gap{90_um}};
    design.polarization = Polarization{.angle = 20_deg};
    design.plates = {{0, 50_deg, 100_percent, 80_deg, 600_nm},
                     {3, 10_deg, 100_percent, 40_deg},
                     {7, 25_deg, 100_percent, 90_deg},
                     {7, -15_deg, 10_percent}};
    return design;
}

}  // namespace lightbench::twin

// Lightbench's side of spot.py. Usage: spot_benchmark FRAME.npy MOSAIC. Prints the median time in seconds, and the
// spot's centre and widths in pixels.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "calibration/reduction/spot/spot.hpp"
#include "common/array_file.hpp"
#include "common/quantile.hpp"

int main(int /*count*/, char** arguments) {
    using namespace lightbench;
    const Image values = read_image(File::read(arguments[1]));
    const auto raw = std::make_shared<RawImage>(values.shape());
    std::ranges::copy(values.values(), raw->data());
    const Frame frame{raw};
    const SensorFormat format{values.shape(), parse_mosaic(arguments[2])};

    calibration::Spot spot;
    std::vector<double> times;
    for (int round = 0; round < 25; ++round) {
        const auto start = std::chrono::steady_clock::now();
        spot = calibration::measure_spot({{&frame, 1}, {}, format, {0, 0, format.shape}});
        times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    const calibration::SpotWidths widths = spot.widths.value_or(calibration::SpotWidths());
    fmt::print("{} {} {} {} {}\n", quantile_of(times, 0.5), spot.x, spot.y, widths.major, widths.minor);
}

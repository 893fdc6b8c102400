// Lightbench's side of reduction.py. Usage: reduction_benchmark FOLDER pixels|cells. Prints the best time in seconds.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "calibration/reduction/unmix.hpp"
#include "common/array_file.hpp"

int main(int /*count*/, char** arguments) {
    using namespace lightbench;
    using namespace lightbench::calibration;
    const std::filesystem::path folder = arguments[1];
    const Sampling sampling = std::string_view(arguments[2]) == "cells" ? Sampling::cells : Sampling::pixels;
    const Image values = read_image(File::read(folder / "raw.npy"));
    RawImage raw(values.shape());
    std::ranges::copy(values.values(), raw.data());
    const Image dark = read_image(File::read(folder / "dark.npy"));
    const Image gain = read_image(File::read(folder / "gain.npy"));
    const ColourMatrix matrix = read_colour_matrix(File::read(folder / "W.csv"));

    std::vector<float> result(unmixed_shape(raw.shape(), sampling).size() * matrix.size());
    std::chrono::duration<double> best = std::chrono::hours(1);
    for (int round = 0; round < 7; ++round) {
        const auto start = std::chrono::steady_clock::now();
        unmix(raw, {.dark = &dark, .gain = &gain}, Mosaic::rggb, matrix, sampling, result);
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    write_npy(folder / "result.npy", result, {result.size()});
    fmt::print("{}\n", best.count());
}

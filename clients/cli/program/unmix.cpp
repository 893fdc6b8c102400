#include <fmt/format.h>

#include <limits>

#include "calibration/raw_file.hpp"
#include "clients/cli/program/command.hpp"
#include "common/error.hpp"

namespace lightbench::cli {

void add_unmix(const Command& root, Options& /*options*/) {
    constexpr std::int64_t not_given = -1;
    struct Arguments {
        calibration::UnmixJob job;
        std::string pattern;
        double black = std::numeric_limits<double>::lowest();
        std::int64_t bits = not_given;
    };
    const auto given = std::make_shared<Arguments>();
    calibration::UnmixJob& job = given->job;
    root.add("unmix", "Separate the colours of a raw Bayer frame")
        .required("RAW", job.raw, "An image file, such as TIFF, DNG, PNG or NPY")
        .optional("--pattern", given->pattern, "RGGB, GRBG, GBRG or BGGR, from the top-left pixel; a DNG has its own")
        .required("--matrix", job.matrix, "W, as CSV with the rows R, G, B and the columns R, G1, G2, B")
        .required("--out", job.out, "NPY, float32, height x width x 3")
        .optional("--black", given->black, "The dark level, in counts; a DNG has its own")
        .optional("--dark", job.dark, "A dark frame, in place of --black")
        .optional("--flat", job.flat, "A raw frame of even light")
        .optional("--bits", given->bits, "The sensor's bit depth; data in the top bits of 16 is shifted down")
        .flag("--cells", job.cells, "One value for each 2 x 2 cell, with no interpolation")
        .does([given, &job] {
            if (!given->pattern.empty()) job.mosaic = parse_mosaic(given->pattern);
            if (given->black != Arguments().black) job.black = given->black;
            if (given->bits != not_given) {
                if (given->bits < 8 || given->bits > 16)
                    throw Error(Cause::bad_input, "--bits is out of range", "Give 8 to 16");
                job.bits = static_cast<int>(given->bits);
            }
            const auto [shape, clipped] = calibration::unmix_file(job);
            fmt::print("{}: {} x {} x 3\n", job.out.string(), shape.rows, shape.columns);
            if (clipped > 0)
                fmt::print(stderr, "warning: {:.3g} % of the pixels clip, and their colours are wrong\n",
                           100 * clipped);
        });
}

}  // namespace lightbench::cli

#include "common/sensor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

const std::vector<std::string> mosaic_names{"RGGB", "GRBG", "GBRG", "BGGR", "mono"};

}  // namespace

std::string_view name_of(Mosaic mosaic) { return mosaic_names.at(static_cast<std::size_t>(mosaic)); }

std::string describe(const SensorFormat& format) {
    std::string values = format.floats ? "floats" : fmt::format("{} bits", format.bits);
    if (format.floats && format.floats != Dimension::number) values += fmt::format(" in {}", si_unit(*format.floats));
    return fmt::format("{} x {} from row {}, column {}, {}, {}", format.shape.rows, format.shape.columns, format.top,
                       format.left, name_of(format.mosaic), values);
}

const Image* Pixels::floats() const {
    const auto* values = std::get_if<std::shared_ptr<const Image>>(&values_);
    return values != nullptr ? values->get() : nullptr;
}

const RawImage& Pixels::operator*() const {
    if (const auto* counts = std::get_if<std::shared_ptr<const RawImage>>(&values_)) return **counts;
    throw Error(Cause::bad_input, "this needs a sensor's counts, and the frame holds floats",
                "Use a camera that gives raw frames");
}

Mosaic parse_mosaic(std::string_view name) {
    const auto found = std::ranges::find(mosaic_names, lowered(name), lowered);
    if (found == mosaic_names.end()) {
        throw Error(Cause::bad_input, "'" + std::string(name) + "' is not a colour pattern",
                    suggest(name, mosaic_names));
    }
    return static_cast<Mosaic>(found - mosaic_names.begin());
}

}  // namespace lightbench

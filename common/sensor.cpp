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
    return fmt::format("{} x {} from row {}, column {}, {}, {} bits", format.shape.rows, format.shape.columns,
                       format.top, format.left, name_of(format.mosaic), format.bits);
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

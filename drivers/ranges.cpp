#include "drivers/ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::drivers {

void require_within(std::string_view what, double value, Range<double> range, Dimension dimension) {
    const double rounding = 1e-12 * std::abs(value);
    if (std::isfinite(value) && value >= range.low - rounding && value <= range.high + rounding) return;
    throw Error(Cause::out_of_range, fmt::format("{} cannot be {}", what, format_si(value, dimension)),
                fmt::format("Choose from {} to {}", format_si(range.low, dimension), format_si(range.high, dimension)));
}

void require_plain_name(std::string_view name) {
    const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (!name.empty() && std::ranges::all_of(name, plain)) return;
    throw Error(Cause::bad_input, fmt::format("\"{}\" cannot name a parameter", name), "Use letters, digits and _");
}

std::vector<SpectralLine> lines_to_light(const TunableFilter& filter, std::vector<SpectralLine> lines) {
    std::erase_if(lines, [](const SpectralLine& line) { return line.amplitude == 0_percent; });
    if (std::ssize(lines) > filter.most_lines()) {
        throw Error(Cause::out_of_range, fmt::format("{} lines cannot be lit at once", lines.size()),
                    fmt::format("Ask for at most {}", filter.most_lines()));
    }
    for (const SpectralLine& line : lines) {
        require_within("the wavelength", line.wavelength, filter.wavelength_range());
        require_within<Fraction>("the amplitude", line.amplitude, {0_percent, 100_percent});
    }
    return lines;
}

Angle in_turn_of(Angle target, Angle reading) {
    constexpr Angle widest_miss = 1_deg;
    const Angle unwrapped = reading + 360_deg * std::round((target - reading) / 360_deg);
    return abs(unwrapped - target) <= widest_miss ? unwrapped : reading;
}

}  // namespace lightbench::drivers

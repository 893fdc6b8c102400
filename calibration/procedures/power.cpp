// The source's power, against wavelength and against the filter's amplitude.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

Image table_of(const std::vector<Series::Point>& points) {
    Image table({static_cast<int>(points.size()), 2});
    for (int row = 0; row < table.rows(); ++row) {
        table(row, 0) = static_cast<float>(points[row].x);
        table(row, 1) = static_cast<float>(points[row].y);
    }
    return table;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const std::string& meter = context.optics.meter;
    require_key(!meter.empty(), "optics.meter", "a power meter");
    // Room light and the meter's own offset read differently at each wavelength that the meter is told.
    const auto background_at = [&](Length line) { return rig.read(shot_for_reading(context, line, 0_percent), meter); };
    const std::vector<Length> lines = rising_lines(context);
    // Up and down through the lines, both before and after the amplitudes, so that drift shows.
    std::map<Length, std::vector<double>> powers;
    const auto read_lines = [&] {
        for (std::size_t step = 0; step < 2 * lines.size(); ++step) {
            const Length line = lines[std::min(step, 2 * lines.size() - 1 - step)];
            const double background = background_at(line);
            const double power =
                powers[line].emplace_back(rig.read(shot_for_reading(context, line), meter) - background);
            if (power > std::abs(background)) continue;
            throw unsound("the meter sees no light above its background at " + lightbench::to_string(line),
                          "Check the source, and shield the meter");
        }
    };
    read_lines();
    const Length line = middle_line(context);
    const double background = background_at(line);
    const auto power_at = [&](double amplitude) {
        return rig.read(shot_for_reading(context, line, Fraction::from_si(amplitude)), meter) - background;
    };
    const double full = power_at(1);
    std::vector<Series::Point> by_amplitude{{0, 0}};
    for (const double amplitude : {0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0}) {
        by_amplitude.push_back({amplitude, power_at(amplitude) / full});
        if (by_amplitude.back().y > by_amplitude[by_amplitude.size() - 2].y) continue;
        throw unsound(fmt::format("the power does not rise with the filter's amplitude at {:.0f} %", 100 * amplitude),
                      "Limit the amplitude to below the filter's saturation");
    }
    double repeatability = std::abs(std::exchange(by_amplitude.back().y, 1) - 1);
    read_lines();
    std::vector<Series::Point> spectrum;
    for (const auto& [each, values] : powers) {
        const double mean = spectrum.emplace_back(each / 1_nm, mean_of(values).value).y;
        for (const double value : values) repeatability = std::max(repeatability, std::abs(value / mean - 1));
    }
    if (repeatability > 0.05)
        throw unsound(fmt::format("the power changed by {:.1f} % meanwhile", 100 * repeatability),
                      "Let the source settle");

    Record record = new_record(context, {"power", ""}, {"source.serial", "filter.serial"});
    const auto [weakest, strongest] = std::ranges::minmax(spectrum, {}, &Series::Point::y);
    const std::vector<double>& faint =
        powers.at(lines[std::ranges::min_element(spectrum, {}, &Series::Point::y) - spectrum.begin()]);
    const Parts before_and_after{{(faint[0] + faint[1]) / 2}, {(faint[2] + faint[3]) / 2}};
    record.values = {{"weakest", weakest.y},
                     {"weakest_error", covering_error(mean_of(faint).error, {before_and_after})},
                     {"strongest", strongest.y}};
    record.arrays = {{"spectrum", table_of(spectrum)}, {"amplitude", table_of(by_amplitude)}};
    record.summary = fmt::format(
        "the weakest line, {:g} nm, has {:.1f} % of the power of the strongest, {:g} nm; repeatable within {:.2f} %",
        weakest.x, 100 * weakest.y / strongest.y, strongest.x, 100 * repeatability);
    for (Series::Point& point : spectrum) point.y *= 100 / strongest.y;
    record.plot = to_svg({"Source power", "Wavelength (nm)", "Share of the strongest line (%)", {{"", spectrum}}, {0}});
    return {std::move(record)};
}

}  // namespace

const Procedure power_procedure{
    "power", [](const Context& context) { return sole_subject("power", !context.optics.meter.empty()); }, run};

}  // namespace lightbench::calibration

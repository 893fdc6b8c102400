#include "daemon/experiments/fibre/peaking.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "calibration/procedures/procedures.hpp"
#include "common/parabola.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr double most_points = 10'000;

class Search {
public:
    Search(const Fibre& fibre, const std::function<double(const Position&)>& read, double background)
        : fibre_(fibre), read_(read), background_(background) {}

    double read(const Position& place) {
        readings_.push_back(static_cast<float>(read_(place)));
        return readings_.back();
    }

    /// The brightest point of the whole range, since the first light that a spiral meets may be a side lobe.
    Position scan() {
        const auto& [x, y] = fibre_.axes;
        const double columns = std::ceil((x.high - x.low) / fibre_.spot);
        const double rows = std::ceil((y.high - y.low) / fibre_.spot);
        if (std::min(rows, columns) < 4 || rows * columns > most_points) {
            throw unsound(fmt::format("the search would be {} by {} spots wide", columns, rows),
                          "Set 'reach' to between 2 and 50 times 'spot'");
        }
        std::pair<double, Position> best{-HUGE_VAL, {}};
        for (int row = 0; row <= static_cast<int>(rows); ++row) {
            for (int step = 0; step <= static_cast<int>(columns); ++step) {
                const double column = row % 2 == 0 ? step : columns - step;
                const Position place{std::min(x.high, x.low + (x.high - x.low) * (column / columns)),
                                     std::min(y.high, y.low + (y.high - y.low) * (row / rows))};
                best = std::max(best, {read(place), place});
            }
        }
        background_ = median_of(readings_);
        std::vector<float> deviations = readings_;
        for (float& value : deviations) value = std::abs(value - static_cast<float>(background_));
        if (best.first - background_ <= std::max<double>(12 * median_of(deviations), std::abs(background_) / 2)) {
            give_up("no light stands out anywhere in the search", "Check the source, or widen 'reach'");
        }
        return best.second;
    }

    /// Steps to the top of the Gaussian through three readings, and returns how far that was.
    Length climb(Position& place, int axis) {
        const Length step = fibre_.spot / 2;
        if (room(place, axis) < step)
            give_up("the light is brightest at the edge of the search", "Start nearer to it, or widen 'reach'");
        const Length move = way_to_top(place, axis, step);
        place[axis] += move;
        return abs(move);
    }

    /// The standard error of a peak. A lobe that is not Gaussian has its top elsewhere when it is read further out;
    /// and with drift or backlash, when it is read the other way.
    Length error_of(const Position& peak, int axis) {
        std::array<std::array<double, 2>, 2> tops{};
        const std::array steps{fibre_.spot / 3, fibre_.spot};
        for (const int width : {0, 1}) {
            const Length step = std::min(steps[width], room(peak, axis));
            tops[width] = {way_to_top(peak, axis, step).si(), way_to_top(peak, axis, -step).si()};
        }
        const auto& [near, far] = tops;
        const Parts by_width{{(near[0] + near[1]) / 2}, {(far[0] + far[1]) / 2}};
        const Parts by_direction{{(near[0] + far[0]) / 2}, {(near[1] + far[1]) / 2}};
        return Length::from_si(
            covering_error(std::hypot(near[0], near[1]) / std::numbers::sqrt2, {by_width, by_direction}));
    }

    /// Finds the peak, from the start unless it `has_to_scan`.
    Position find(bool has_to_scan) {
        constexpr int most_rounds = 6;
        Position place = has_to_scan ? scan() : Position{fibre_.axes[0].start, fibre_.axes[1].start};
        Length last_move = fibre_.spot;
        for (int round = 0; round < most_rounds && last_move > fibre_.spot / 50; ++round) {
            const Length along_x = climb(place, 0);
            last_move = std::max(along_x, climb(place, 1));
        }
        if (last_move > fibre_.spot / 5)
            give_up("the peak does not stay in one place", "Let the source settle, and check 'spot'");
        return place;
    }

    [[noreturn]] void give_up(const std::string& problem, const std::string& remedy) {
        read({fibre_.axes[0].start, fibre_.axes[1].start});
        throw unsound(problem, remedy);
    }

    const std::vector<float>& readings() const { return readings_; }

private:
    Length room(const Position& place, int axis) const {
        return std::max(0_um, std::min(place[axis] - fibre_.axes[axis].low, fibre_.axes[axis].high - place[axis]));
    }

    Length way_to_top(const Position& place, int axis, Length step) {
        std::array<double, 3> logarithms{};
        for (int index = 0; index < 3; ++index) {
            Position probe = place;
            probe[axis] = std::clamp(place[axis] + (index - 1) * step, fibre_.axes[axis].low, fibre_.axes[axis].high);
            logarithms[index] = std::log(std::max(read(probe) - background_, 1e-30));
        }
        return step * std::clamp(Parabola{logarithms[0], logarithms[1], logarithms[2]}.top(), -1.0, 1.0);
    }

    const Fibre& fibre_;
    const std::function<double(const Position&)>& read_;
    std::vector<float> readings_;
    double background_;
};

}  // namespace

void Fibre::Axis::centre_on(Length centre, Length reach) {
    start = centre;
    low = std::max(low, centre - reach);
    high = std::min(high, centre + reach);
}

Position find_peak(const Fibre& fibre, const std::function<double(const Position&)>& read,
                   std::optional<double> background) {
    Search search(fibre, read, background.value_or(0));
    const Position place = search.find(!background);
    search.read(place);
    return place;
}

Record peak_fibre(const Fibre& fibre, const std::function<double(const Position&)>& read) {
    Search search(fibre, read, 0);
    const Position place = search.find(true);
    const Position errors{search.error_of(place, 0), search.error_of(place, 1)};
    const double power = search.read(place);
    const std::vector<float>& readings = search.readings();

    Record record{.subject = {"fibre", ""}, .values = {{"power", power}}};
    for (int axis = 0; axis < 2; ++axis) {
        record.values[fibre.axes[axis].name] = place[axis].si();
        record.values[fibre.axes[axis].name + "_error"] = errors[axis].si();
        record.summary +=
            fmt::format("{} {:.2f} ± {:.2f} um, ", fibre.axes[axis].name, place[axis] / 1_um, errors[axis] / 1_um);
    }
    record.summary += fmt::format("{:.4g} mW, after {} readings", power * 1e3, readings.size());
    Series series{"", {}, Series::Marks::line};
    for (const float reading : readings)
        series.points.push_back({static_cast<double>(series.points.size()), reading * 1e3});
    record.plot = to_svg({"Fibre search", "Reading", "Power (mW)", {series}, {0}});
    return record;
}

}  // namespace lightbench::calibration

#include "calibration/fibre.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

using Place = std::array<Length, 2>;

constexpr double most_points = 10'000;

class Search {
public:
    Search(const Fibre& fibre, Rig& rig) : fibre_(fibre), rig_(rig) {}

    double read(const Place& place) {
        Shot shot;
        for (int axis = 0; axis < 2; ++axis) shot.settings[fibre_.axes[axis].name] = place[axis].si();
        readings_.push_back(static_cast<float>(rig_.read(shot, fibre_.meter)));
        return readings_.back();
    }

    /// The brightest point of the whole range, since the first light that a spiral meets may be a side lobe.
    Place scan() {
        const auto& [x, y] = fibre_.axes;
        const double columns = std::ceil((x.high - x.low) / fibre_.spot);
        const double rows = std::ceil((y.high - y.low) / fibre_.spot);
        if (std::min(rows, columns) < 4 || rows * columns > most_points) {
            throw unsound(fmt::format("the search would be {} by {} spots wide", columns, rows),
                          "Set 'reach' to between 2 and 50 times 'spot'");
        }
        std::pair<double, Place> best{-HUGE_VAL, {}};
        for (int row = 0; row <= static_cast<int>(rows); ++row) {
            for (int step = 0; step <= static_cast<int>(columns); ++step) {
                const double column = row % 2 == 0 ? step : columns - step;
                const Place place{std::min(x.high, x.low + (x.high - x.low) * (column / columns)),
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
    Length climb(Place& place, int axis) {
        const Length step = fibre_.spot / 2;
        if (place[axis] - step < fibre_.axes[axis].low || place[axis] + step > fibre_.axes[axis].high) {
            give_up("the light is brightest at the edge of the search", "Start nearer to it, or widen 'reach'");
        }
        std::array<double, 3> logarithms{};
        for (int index = 0; index < 3; ++index) {
            Place probe = place;
            probe[axis] += (index - 1) * step;
            logarithms[index] = std::log(std::max(read(probe) - background_, 1e-30));
        }
        const auto [below, here, above] = logarithms;
        const Length move =
            step * std::clamp((above - below) / (2 * std::max(2 * here - below - above, 1e-9)), -1.0, 1.0);
        place[axis] += move;
        return abs(move);
    }

    [[noreturn]] void give_up(const std::string& problem, const std::string& remedy) {
        read({fibre_.axes[0].start, fibre_.axes[1].start});
        throw unsound(problem, remedy);
    }

    const std::vector<float>& readings() const { return readings_; }

private:
    const Fibre& fibre_;
    Rig& rig_;
    std::vector<float> readings_;
    double background_ = 0;
};

}  // namespace

Record peak_fibre(const Fibre& fibre, Rig& rig) {
    Search search(fibre, rig);
    Place place = search.scan();
    Place last_moves;
    for (int round = 0; round < 4; ++round) last_moves = {search.climb(place, 0), search.climb(place, 1)};
    if (std::ranges::max(last_moves) > fibre.spot / 5)
        search.give_up("the peak does not stay in one place", "Let the source settle, and check 'spot'");
    const double power = search.read(place);

    Record record{.subject = {"fibre", ""}, .values = {{"power", power}}};
    for (int axis = 0; axis < 2; ++axis) {
        record.values[fibre.axes[axis].name] = place[axis].si();
        record.values[fibre.axes[axis].name + "_error"] = last_moves[axis].si();
        record.summary +=
            fmt::format("{} {:.2f} ± {:.2f} um, ", fibre.axes[axis].name, place[axis] / 1_um, last_moves[axis] / 1_um);
    }
    record.summary += fmt::format("{:.4g} mW, after {} readings", power * 1e3, search.readings().size());
    Series series{"", {}, Series::Marks::line};
    for (const float reading : search.readings())
        series.points.push_back({static_cast<double>(series.points.size()), reading * 1e3});
    record.plot = to_svg({"Fibre search", "Reading", "Power (mW)", {series}, {0}});
    return record;
}

}  // namespace lightbench::calibration

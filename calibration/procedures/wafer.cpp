// Where the wafer's copies of the device really are. The fitted twin shows how far one lies from the beam.
#include <fmt/format.h>

#include <algorithm>
#include <complex>

#include "calibration/adjustments.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/fitting.hpp"
#include "calibration/procedures/registration.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::size_t most_copies = 10;
constexpr Length probe_step = 8_um;
constexpr Length most_scatter = 5_um;

/// In metres, along each of the wafer's stages or along the beam's x, y and z.
using Vector = std::vector<double>;
/// A copy's place on the wafer, from the calibrated one, in metres.
using Place = std::complex<double>;

class Survey {
public:
    Survey(const Context& context, Rig& rig)
        : context_(context),
          rig_(rig),
          wafer_(context.optics.wafer),
          errors_(fitted_errors(context.optics, context.records)) {
        require(context.records, {"twin", ""});
        const std::size_t axes = wafer_.stages.size();
        response_.assign(axes, Vector(axes));
        origin_ = displacement("in", Vector(axes));
        for (std::size_t axis = 0; axis < axes; ++axis) {
            Vector travel(axes);
            travel[axis] = probe_step.si();
            const Vector moved = displacement("in", travel);
            double squares = 0;
            for (std::size_t part = 0; part < axes; ++part) {
                response_[part][axis] = (moved[part] - origin_[part]) / probe_step.si();
                squares += std::pow(response_[part][axis], 2);
            }
            if (std::abs(std::sqrt(squares) - 1) < 0.25) continue;
            throw unsound(fmt::format("{} moves the device {:.2f} times as far as it travels", wafer_.stages[axis],
                                      std::sqrt(squares)),
                          "Check 'optics.wafer', and set 'optics.stages.approach' to more than the backlash");
        }
    }

    /// The travel that puts a copy where the calibrated one was, looked for round `guess`.
    Vector correction(const std::string& copy, Vector guess) {
        Vector off = displacement(copy, guess);
        for (std::size_t part = 0; part < off.size(); ++part) off[part] -= origin_[part];
        const Regression back(response_, off);
        for (std::size_t axis = 0; axis < guess.size(); ++axis) guess[axis] -= back.coefficients[axis];
        return guess;
    }

private:
    Vector displacement(const std::string& copy, const Vector& travel) {
        Shot shot{scene_in(View::forward, context_.optics.calibration_object, middle_line(context_))};
        for (std::size_t axis = 0; axis < travel.size(); ++axis)
            shot.settings[wafer_.stages[axis]] = wafer_.positions.at(copy)[axis].si() + travel[axis];
        const Placement near = Placement::from(require(context_.records, registration_subject(View::forward)));
        const twin::Capture capture = as_capture(context_, take_snapshot(context_, rig_, shot), near);
        twin::FitOptions options{
            .start = errors_, .device_is_known = true, .between_steps = [&] { rig_.check_running(); }};
        for (int x = -2; x <= 2; ++x) {
            for (int y = -2; y <= 2; ++y) {
                guess_sideways(options.guesses.emplace_back(), "forward.", context_.optics.design,
                               {x * probe_step, y * probe_step});
            }
        }
        const twin::Fit fit = twin::fit(context_.optics.design, {&capture, 1}, context_.twin, options);
        if (fit.unexplained) {
            throw unsound(fmt::format("for the copy '{}', {}", copy, *fit.unexplained),
                          "Check its position in the bench file, and that it is of the same design");
        }
        // The fit's origin is the device, so everything else seems to have moved the other way.
        const twin::Errors found = fit.errors();
        const auto change = [&](const char* name) { return found.at(name) - errors_.at(name); };
        Vector seen{-change("forward.object.x"), -change("forward.object.y")};
        if (travel.size() > 2) seen.push_back(change("forward.object.gap"));
        return seen;
    }

    const Context& context_;
    Rig& rig_;
    const Wafer& wafer_;
    twin::Errors errors_;
    Vector origin_;
    std::vector<Vector> response_;
};

/// The copy that is furthest from those in `visited`, among those near enough for them to predict its place.
std::optional<std::string> next_copy(const std::map<std::string, Place>& places, const std::vector<Place>& visited) {
    const auto gap = [&](Place place) {
        return std::abs(place - std::ranges::min(visited, {}, [&](Place other) { return std::abs(place - other); }));
    };
    double nearest = HUGE_VAL;
    for (const auto& [copy, place] : places) {
        if (gap(place) > 0) nearest = std::min(nearest, std::abs(place));
    }
    double reach = nearest;
    for (const Place place : visited) reach = std::max(reach, 5 * std::abs(place));
    std::optional<std::string> best;
    double widest = 0;
    for (const auto& [copy, place] : places) {
        if (std::abs(place) > reach || gap(place) <= widest) continue;
        best = copy;
        widest = gap(place);
    }
    return best;
}

/// Every correction counts from the calibrated copy, so they all share its error. That shows once the grid is free to
/// miss it. No value with too few copies to tell.
std::optional<double> slope_error(std::vector<Vector> places, Vector corrections, int along) {
    if (std::ranges::all_of(places, [&](const Vector& place) { return place[along] == 0; })) return std::nullopt;
    const double slope = Regression(places, corrections).coefficients[along];
    places.push_back({0, 0});
    corrections.push_back(0);
    for (Vector& place : places) place.push_back(1);
    const Regression free(places, corrections);
    const std::optional<double> error = free.error_of(along);
    if (!error) return std::nullopt;
    return covering_error(*error, {{{slope}, {free.coefficients[along]}}});
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Wafer& wafer = context.optics.wafer;
    require_key(!wafer.stages.empty(), "optics.wafer", "the stages that carry the wafer");
    require_key(wafer.positions.size() > 1, "selectors.device", "further choices, for the other copies");
    std::map<std::string, Place> places;
    for (const auto& [copy, position] : wafer.positions) {
        const std::vector<Length>& origin = wafer.positions.at("in");
        places[copy] = {(position[0] - origin[0]).si(), (position[1] - origin[1]).si()};
    }

    Survey survey(context, rig);
    const std::size_t axes = wafer.stages.size();
    std::vector<Place> visited{0};
    std::vector<Vector> rows;
    std::vector<Vector> corrections(axes);
    Plot plot{"Correction of each copy's place", "Copy", "Travel (um)", {}, {0}};
    for (const std::string& stage : wafer.stages) plot.series.push_back({stage, {}, Series::Marks::points});
    // A turn and a change of scale, which one copy is enough to show.
    Place products;
    double squares = 0;
    for (std::optional<std::string> copy; rows.size() < most_copies && (copy = next_copy(places, visited));) {
        const Place place = visited.emplace_back(places.at(*copy));
        const Place expected = squares > 0 ? place * products / squares : 0;
        Vector guess{expected.real(), expected.imag()};
        guess.resize(axes);
        const Vector found = survey.correction(*copy, guess);
        products += std::conj(place) * Place(found[0], found[1]);
        squares += std::norm(place);
        rows.push_back({place.real(), place.imag()});
        for (std::size_t axis = 0; axis < axes; ++axis) {
            corrections[axis].push_back(found[axis]);
            plot.series[axis].points.push_back({static_cast<double>(plot.x_names.size()), found[axis] * 1e6});
        }
        plot.x_names.push_back(*copy);
    }
    if (rows.empty()) throw unsound("every copy has the same position", "Check 'selectors.device'");

    Record record = new_record(context, {"wafer", ""}, {"mounting", "wafer"});
    double scatter = 0;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Regression grid(rows, corrections[axis]);
        for (const int along : {0, 1}) {
            record.values[wafer_slope_name(axis, along)] = grid.coefficients[along];
            if (const auto error = slope_error(rows, corrections[axis], along))
                record.values[wafer_slope_name(axis, along) + "_error"] = *error;
        }
        scatter = std::max(scatter, grid.scatter);
    }
    if (scatter > most_scatter.si()) {
        throw unsound(fmt::format("the copies scatter by {:.1f} um about an even grid", scatter * 1e6),
                      "Check their positions in the bench file, and the stages' backlash");
    }
    record.values["rotation"] = std::arg(1.0 + products / squares);
    record.values["scale"] = std::abs(1.0 + products / squares);
    record.summary = fmt::format(
        "the wafer is turned by {:.3f}° and scaled by {:.5f}; {}; runs correct for it",
        record.values["rotation"] / (1_deg).si(), record.values["scale"],
        rows.size() > 2 ? fmt::format("{} copies lie within {:.2f} um of an even grid", rows.size(), scatter * 1e6)
                        : "there are too few copies to check the grid");
    record.plot = to_svg(plot);
    return {std::move(record)};
}

}  // namespace

const Procedure wafer_procedure{
    "wafer", [](const Context& context) { return sole_subject("wafer", context.optics.wafer.positions.size() > 1); },
    run};

}  // namespace lightbench::calibration

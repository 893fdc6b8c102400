// No reading tells a port's coupling from what the slab sends it. So each port is given a response: its power over the
// twin's on fixed patterns, which holds both. Responses only even the ports out, and the scale comes from the reference
// waveguide: the median port is taken to couple as its port does. Were the scale the twin's too, every chip would show
// the twin's loss.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"
#include "daemon/experiments/chip/chip_model.hpp"
#include "sim/twin/study/errors.hpp"

namespace lightbench::calibration {
namespace {

constexpr Length reference_step = 5_nm;
constexpr int candidate_patterns = 256;
constexpr int patterns_a_port = 6;
constexpr int background_readings = 4;

/// The same on every bench, whatever is tested afterwards.
std::vector<Image> random_patterns(Shape shape) {
    twin::Draws draws(2, 0);
    std::vector<Image> patterns(candidate_patterns, Image(shape));
    for (Image& pattern : patterns) {
        for (float& pixel : pattern.values()) pixel = static_cast<float>(draws.below(2));
    }
    return patterns;
}

/// A port's power over the twin's.
struct Response {
    std::string port;
    double mean;
    double scatter;  ///< From one pattern to another.
};

/// The scatter is not stored as an error: the slab's share of a response is much the same on every pattern.
void add_responses(Record& record, const std::vector<Response>& responses) {
    std::vector<Response> sorted = responses;
    std::ranges::sort(sorted, {}, &Response::mean);
    const double median = std::sqrt(sorted[(sorted.size() - 1) / 2].mean * sorted[sorted.size() / 2].mean);
    Plot plot{"Power over the twin's: " + record.subject.key,
              "Port",
              "From the median port (dB)",
              {{"", {}, Series::Marks::points}},
              {0}};
    std::vector<std::string> parts;
    double widest = 0;
    for (const auto& [port, mean, scatter] : responses) {
        record.values[port + ".response"] = mean / median;
        record.values[port + ".response_scatter"] = scatter / median;
        widest = std::max(widest, scatter / mean);
        parts.push_back(fmt::format("{} {:+.1f} dB", port, decibels(mean / median)));
        plot.series[0].points.push_back({static_cast<double>(plot.x_names.size()), decibels(mean / median)});
        plot.x_names.push_back(port);
    }
    record.values["over_twin"] = median;
    record.summary = fmt::format(
        "power over the twin's: {}, about a median of {:+.1f} dB; patterns scatter by up to {:.1f} dB; each is the "
        "port's coupling and the slab's unevenness together",
        fmt::join(parts, ", "), decibels(median), decibels(1 + widest));
    record.plot = to_svg(plot);
}

class Survey {
public:
    Survey(const Chip& chip, ChipRig& rig, const twin::Twin& twin)
        : chip_(chip), rig_(rig), twin_(twin), aligner_(chip, rig), middle_((chip.shortest + chip.longest) / 2) {}

    Record reference() {
        const Structure& structure = chip_.reference;
        ChipShot shot{Image(structure.design.input.pixels), {middle_}, structure.at, structure.ports[0].at};
        for (int count = 0; count < background_readings; ++count) background_ += rig_.read(shot) / background_readings;
        shot.pattern->data()[shot.pattern->size() / 2] = 1;
        if (chip_.has_camera) shot.stage = aligner_.align(shot).first;
        shot.fibre = peak(shot, true);

        const int steps =
            std::max(1, static_cast<int>(std::ceil((chip_.longest - chip_.shortest) / reference_step - 1e-6)));
        Image spectrum({1, steps + 1});
        Series curve;
        for (int step = 0; step <= steps; ++step) {
            shot.light = {std::min(chip_.longest, chip_.shortest + (chip_.longest - chip_.shortest) * step / steps)};
            spectrum(0, step) = static_cast<float>(signal(shot).si());
            curve.points.push_back(
                {shot.light.wavelength / 1_nm, decibels(spectrum(0, step) / chip_.laser_power.si())});
        }
        Record record{{reference_kind, ""}, structure.conditions};
        record.values = {{"background", background_.si()},
                         {"laser_power", chip_.laser_power.si()},
                         {"shortest", chip_.shortest.si()},
                         {"longest", chip_.longest.si()}};
        if (chip_.pulses) {
            shot.light = *chip_.pulses;
            record.values["pulses"] = signal(shot).si();
        }
        const auto best = std::ranges::max(curve.points, {}, &Series::Point::y);
        record.summary = fmt::format("{:.1f} dB from the laser to the meter at best, near {:.0f} nm", best.y, best.x);
        record.plot = to_svg({"Reference waveguide", "Wavelength (nm)", "Meter over laser (dB)", {curve}});
        record.arrays["spectrum"] = std::move(spectrum);
        return record;
    }

    Record couplers(const std::string& task, const Structure& structure) {
        Record record{{couplers_kind, task}, structure.conditions};
        Position stage = structure.at;
        record.summary = "as in the bench file, since no camera is named";
        if (chip_.has_camera) {
            Length error;
            std::tie(stage, error) = aligner_.align(
                {Image(structure.design.input.pixels, 1), {middle_}, structure.at, structure.ports[0].at});
            record.values = {{"x_error", error.si()}, {"y_error", error.si()}};
            record.summary =
                fmt::format("moved {:+.2f} um and {:+.2f} um, onto the spots ± {:.2f} um",
                            (stage[0] - structure.at[0]) / 1_um, (stage[1] - structure.at[1]) / 1_um, error / 1_um);
        }
        record.values.insert({{"x", stage[0].si()}, {"y", stage[1].si()}});
        return record;
    }

    Record ports(const std::string& task, const Structure& structure, const Position& stage, const Record& reference) {
        Record record{{ports_kind, task}, structure.conditions};
        std::vector<Response> responses;
        Position shift{};
        for (const Port& port : structure.ports) {
            ChipShot shot{.light = {std::clamp(port.wavelength.value_or(middle_), chip_.shortest, chip_.longest)},
                          .stage = stage,
                          .fibre = {port.at[0] + shift[0], port.at[1] + shift[1]}};
            const auto patterns = brightest_patterns(structure.design, static_cast<int>(responses.size()), shot.light);
            shot.pattern = patterns[0].second;
            try {
                shot.fibre = peak(shot, responses.empty());
                std::vector<double> ratios;
                for (const auto& [predicted, pattern] : patterns) {
                    shot.pattern = pattern;
                    ratios.push_back(signal(shot) / reference_power(reference, shot.light, chip_.laser_power) /
                                     predicted);
                }
                const Regression mean(std::vector(ratios.size(), std::vector{1.0}), ratios);
                responses.push_back({port.name, mean.coefficients[0], mean.scatter});
            } catch (const Error& error) {
                throw error.about("port " + port.name);
            }
            shift = {shot.fibre[0] - port.at[0], shot.fibre[1] - port.at[1]};
            record.values[port.name + ".x"] = shot.fibre[0].si();
            record.values[port.name + ".y"] = shot.fibre[1].si();
        }
        add_responses(record, responses);
        return record;
    }

private:
    /// With the power that the twin gives this port for each, most first.
    std::vector<std::pair<float, Image>> brightest_patterns(const twin::Design& design, int port,
                                                            const twin::Light& light) {
        std::vector<std::pair<float, Image>> patterns;
        for (Image& pattern : random_patterns(design.input.pixels))
            patterns.emplace_back(twin_.simulate(design, pattern, light)(0, port), std::move(pattern));
        std::ranges::stable_sort(patterns, std::greater(), [](const auto& entry) { return entry.first; });
        patterns.resize(patterns_a_port);
        return patterns;
    }

    /// Unless it has to `scan`, the shot's position of the fibre already catches some of the light.
    Position peak(ChipShot shot, bool scan) {
        Fibre fibre = chip_.fibre;
        for (int axis = 0; axis < 2; ++axis) fibre.axes[axis].centre_on(shot.fibre[axis], chip_.reach);
        const auto read = [&](const Position& position) {
            shot.fibre = position;
            return rig_.read(shot).si();
        };
        return find_peak(fibre, read, scan ? std::nullopt : std::optional(background_.si()));
    }

    Power signal(const ChipShot& shot) {
        const Power power = rig_.read(shot) - background_;
        if (power > abs(background_)) return power;
        throw unsound(fmt::format("the meter reads next to nothing at {}", to_string(shot.light.wavelength)),
                      "Check the light, or narrow the laser's limits on wavelength");
    }

    const Chip& chip_;
    ChipRig& rig_;
    const twin::Twin& twin_;
    CouplerAligner aligner_;
    Length middle_;
    Power background_;
};

}  // namespace

std::vector<Record> calibrate_ports(const Chip& chip, ChipRig& rig, const twin::Twin& twin) {
    Survey survey(chip, rig, twin);
    std::vector<Record> records;
    std::string subject = "the reference";
    try {
        records.push_back(survey.reference());
        for (const auto& [task, structure] : chip.tasks) {
            subject = task;
            const auto& aligned = records.emplace_back(survey.couplers(task, structure)).values;
            const Position stage{Length::from_si(aligned.at("x")), Length::from_si(aligned.at("y"))};
            records.push_back(survey.ports(task, structure, stage, records.front()));
        }
    } catch (const Error& error) {
        throw error.about(subject);
    }
    return records;
}

Power reference_power(const Record& reference, const twin::Light& light, Power laser_power) {
    if (light.bandwidth > Length()) return Power::from_si(reference.values.at("pulses"));
    const Image& spectrum = reference.arrays.at("spectrum");
    const double shortest = reference.values.at("shortest");
    const double steps = spectrum.columns() - 1;
    const double position =
        steps * (light.wavelength.si() - shortest) / std::max(reference.values.at("longest") - shortest, 1e-15);
    if (position < -1e-6 || position > steps + 1e-6) {
        throw Error(Cause::calibration,
                    fmt::format("the reference was not measured at {}", to_string(light.wavelength)),
                    "Run 'lightbench calibrate ports'");
    }
    const int below = std::clamp(static_cast<int>(position), 0, spectrum.columns() - 2);
    const double power = spectrum(0, below) * std::pow(spectrum(0, below + 1) / spectrum(0, below), position - below);
    return laser_power * (power / reference.values.at("laser_power"));
}

}  // namespace lightbench::calibration

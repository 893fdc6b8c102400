#include "sim/twin/program/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <sstream>

#include "sim/twin/cache_key.hpp"

namespace lightbench::twin {
namespace {

std::vector<Length> lengths_in(const std::string& text, char separator) {
    std::vector<Length> lengths;
    std::istringstream stream(text);
    for (std::string item; std::getline(stream, item, separator);) lengths.push_back(parse<Length>(item));
    return lengths;
}

std::vector<Length> parse_wavelengths(const std::string& text) try {
    constexpr double most = 10000;
    const bool is_range = text.find(':') != std::string::npos;
    auto parts = lengths_in(text, is_range ? ':' : ',');
    if (!is_range && !parts.empty()) return parts;
    const double steps = parts.size() == 3 ? (parts[1] - parts[0]) / parts[2] : -1;
    if (std::isnan(steps) || steps < 0 || steps >= most) {
        throw Error(Cause::bad_input,
                    fmt::format("'{}' is neither a list nor a range of up to {} wavelengths", text, most),
                    "Write 467.5nm,525nm or 450nm:650nm:10nm");
    }
    std::vector<Length> wavelengths;
    for (int step = 0; step <= steps + 1e-6; ++step)
        wavelengths.push_back(Length::from_si(std::round((parts[0] + step * parts[2]).si() * 1e16) / 1e16));
    return wavelengths;
} catch (const Error& error) {
    throw error.about("--wavelengths");
}

struct Share {
    int number = 1;
    int count = 1;
};

Share parse_share(const std::string& text) {
    Share share;
    if (text.empty()) return share;
    std::istringstream stream(text);
    char slash = 0;
    if (!(stream >> share.number >> slash >> share.count) || !stream.eof() || slash != '/' || share.number < 1 ||
        share.number > share.count) {
        throw Error(Cause::bad_input, fmt::format("--share {} is not one of a number of shares", text),
                    "Write 1/4, 2/4, 3/4 or 4/4, for example");
    }
    return share;
}

/// What both kinds of study do.
class Runner {
public:
    Runner(const EvaluateCommand& command, const Twin& twin)
        : command_(command),
          twin_(twin),
          share_(parse_share(command.share)),
          design_(with_relief(load_design(files_.open(command.design)), command.relief)),
          data_(load_data(command.data, design_.input, files_)),
          wavelengths_(parse_wavelengths(command.wavelengths)) {
        if (design_.slab) {
            check_ports();
        } else if (command.by_wavelength || !command.data.labels.empty()) {
            throw Error(Cause::bad_input, "--labels and --by-wavelength are for a slab",
                        "Leave them out: a design in free space is judged as an imager");
        }
    }

    const Design& design() const { return design_; }
    const Measures& measures() const { return design_.slab ? slab_measures() : imager_measures(); }
    int wavelength_count() const { return static_cast<int>(wavelengths_.size()); }

    /// At the wavelength of this index.
    Values figures(const Design& design, int index) const {
        if (!design.slab)
            return values_of(imager_figures(twin_, design, data_, wavelengths_[index], command_.bandwidth));
        const int first_port = command_.by_wavelength ? index * (design.output.pixels.columns / wavelength_count()) : 0;
        return values_of(port_figures(twin_, design, data_, {wavelengths_[index], command_.bandwidth}, first_port));
    }

    std::size_t uniform_objects() const {
        if (design_.slab) return 0;
        return std::ranges::count_if(data_.amplitudes, [&](const Field& each) { return is_uniform(design_, each); });
    }
    bool has_pcc() const { return uniform_objects() < data_.amplitudes.size(); }

    /// `key` holds whatever else the result depends on.
    void run(std::optional<Study::Tolerance> tolerance, Key key, int cases,
             const std::function<Values(int)>& compute) const {
        if (!command_.reporting.out.empty()) make_folder(command_.reporting.out);
        key.add(cases, command_.bandwidth, fingerprint_of<Length>(wavelengths_));
        for (const auto& [name, bytes] : design_files(design_, "design")) key.add(fingerprint_of<char>(bytes));
        for (const Field& amplitude : data_.amplitudes) key.add(fingerprint_of(amplitude.values()));
        key.add(command_.by_wavelength, fingerprint_of<int>(data_.labels));
        Study study{fmt::format("{:016x}", key.fingerprint()), wavelengths_, std::move(tolerance)};
        study.cases.resize(cases);
        study.objects = data_.amplitudes.size();
        study.uniform_objects = uniform_objects();
        study.is_of_slab = design_.slab.has_value();

        auto last_shown = std::chrono::steady_clock::now();
        for (long index = share_.number - 1; index < cases; index += share_.count) {
            study.cases[index] = compute(static_cast<int>(index));
            if (const auto now = std::chrono::steady_clock::now(); now - last_shown > std::chrono::seconds(5)) {
                fmt::print(stderr, "case {} of {}\n", index + 1, cases);
                last_shown = now;
            }
        }
        if (command_.share.empty()) return report(study, command_.reporting);
        fmt::print("{}\n", share_json(study));
    }

private:
    void check_ports() const {
        const int ports = design_.output.pixels.columns;
        const int groups = command_.by_wavelength ? wavelength_count() : 1;
        if (ports < 2) throw Error(Cause::bad_input, "a slab with one port has nothing to tell apart", "Use simulate");
        if (ports % groups != 0) {
            throw Error(Cause::bad_input, fmt::format("{} wavelengths cannot share {} ports evenly", groups, ports),
                        "With --by-wavelength, list the design's wavelengths in the order of its ports");
        }
        if (data_.labels.empty() && ports > groups) {
            throw Error(Cause::bad_input, "the images have no labels, so no port is the right one",
                        "Give --labels or a folder for each class, or --by-wavelength for a demultiplexer");
        }
        check_labels(data_, ports / groups);
    }

    const EvaluateCommand& command_;
    const Twin& twin_;
    Share share_;
    FileSet files_;
    Design design_;
    DataSet data_;
    std::vector<Length> wavelengths_;
};

/// What a good device has, for each measure.
std::vector<std::optional<double>> limits_for(const ToleranceCommand& command, const Runner& runner) {
    const Measures& measures = runner.measures();
    std::vector<std::optional<double>> limits(measures.list.size());
    for (const auto& [name, limit] : command.limits) {
        const auto measure = std::ranges::find(measures.list, name, &Measure::name);
        if (measure == measures.list.end()) {
            throw Error(Cause::bad_input, fmt::format("this kind of design has no {} to set a limit on", name),
                        fmt::format("Limit one of its own figures: {}", fmt::join(measures.names(), ", ")));
        }
        limits[measure - measures.list.begin()] = limit;
    }
    if (command.limits.empty()) limits[0] = measures.usual_limit;
    if (!runner.design().slab && (limits[forward_pcc] || limits[backward_pcc]) && !runner.has_pcc()) {
        throw Error(Cause::bad_input, "every object is uniform, so there is no PCC to judge a trial by",
                    "Give other images, or limit only the efficiencies");
    }
    return limits;
}

}  // namespace

void run(const EvaluateCommand& command, const Twin& twin) {
    const Runner runner(command, twin);
    runner.run({}, Key(), runner.wavelength_count(), [&](int index) { return runner.figures(runner.design(), index); });
}

void run(const ToleranceCommand& command, const Twin& twin) {
    const Runner runner(command.evaluation, twin);
    const auto parameters = parameters_of(runner.design(), command.errors);
    if (parameters.empty()) {
        throw Error(Cause::bad_input, "no error that this design can have was given",
                    runner.design().slab ? "Give at least one, such as --cell-phase 45deg or --thickness 2nm"
                                         : "Give at least one, such as --layer-offset 3um or --outer-gap 20um");
    }
    Study::Tolerance tolerance{.trials = command.trials, .limits = limits_for(command, runner)};
    Key key(command.seed);
    for (const auto& limit : tolerance.limits) key.add(limit.value_or(HUGE_VAL));
    for (const auto& [parameter, range] : parameters) {
        tolerance.errors.push_back({parameter.name(), parameter.dimension(), range});
        key.add(parameter, range);
    }

    const int first_trial = 1 + 2 * static_cast<int>(parameters.size());
    runner.run(tolerance, key, first_trial + command.trials, [&](int index) {
        Design design = runner.design();
        if (index >= first_trial) {
            Draws draws(command.seed, index - first_trial);
            design = with_random_errors(design, parameters, draws);
        } else if (index > 0) {
            const auto& [parameter, range] = parameters[(index - 1) / 2];
            parameter.apply(design, index % 2 == 1 ? -range : range);
        }
        std::vector<Values> figures(runner.wavelength_count());
        for (int line = 0; line < runner.wavelength_count(); ++line) figures[line] = runner.figures(design, line);
        return runner.measures().worst_of(figures);
    });
}

void run(const CombineCommand& command) {
    std::optional<Study> study;
    for (const auto& path : command.shares) add_share(study, File::read(path));
    if (const auto missing = std::ranges::count(study->cases, std::optional<Values>()); missing > 0) {
        throw Error(Cause::bad_input,
                    fmt::format("{} of the study's {} cases are in none of these files", missing, study->cases.size()),
                    "Give every share");
    }
    if (!command.reporting.out.empty()) make_folder(command.reporting.out);
    report(*study, command.reporting);
}

}  // namespace lightbench::twin

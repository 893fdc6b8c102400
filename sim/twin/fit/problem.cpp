#include "sim/twin/fit/problem.hpp"

#include <algorithm>

#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/optics/solver.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using enum ErrorTerm::Kind;

bool is_axial(const ErrorTerm& term) {
    return term.kind == inner_gap || term.kind == object_gap || term.kind == sensor_gap;
}

Length width_of(Shape pixels, Length pitch) { return std::max(pixels.rows, pixels.columns) * pitch; }

double plausible_size(const ErrorTerm& term, const Design& design) {
    return about(term.kind).usual_size(design, term.index);
}

Eigen::VectorXf features(const Image& image, const Capture& capture, int binning) {
    const std::vector<float> values = features_of(image, capture, binning);
    return Eigen::Map<const Eigen::VectorXf>(values.data(), std::ssize(values));
}

}  // namespace

Problem::Problem(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options)
    : design_(design), captures_(captures), twin_(twin), options_(options), detail_(design.input.pitch) {
    for (const Mounting mounting : {Mounting::forward, Mounting::backward, Mounting::turned}) {
        if (std::ranges::count(captures, mounting, &Capture::mounting) == 0) continue;
        for (ErrorTerm& term : error_terms(design, mounting)) {
            const bool known = options.device_is_known && term.is_of_device();
            if (!known && std::ranges::count(terms_, term.name, &ErrorTerm::name) == 0)
                terms_.push_back(std::move(term));
        }
    }
    units_.resize(std::ssize(terms_));
    for (int index = 0; index < units_.size(); ++index) units_[index] = plausible_size(terms_[index], design);
    for (int index = 0; index < design.layer_count(); ++index) detail_ = std::min(detail_, design.layer(index).pitch);
    const Capture& bluest = *std::ranges::min_element(captures, {}, &Capture::wavelength);
    Length length;
    for (int index = 0; index < design.gap_count(); ++index) length += abs(design.gap(index).length);
    const Length finest_fringe = bluest.wavelength * (length / width_of(design.input.pixels, design.input.pitch));
    detail_ = std::min(detail_, std::max(finest_fringe, bluest.wavelength));
    density_ = twin.solver()
                   .solve(system_for(bluest, options.start), {&bluest.amplitude, 1},
                          {bluest.wavelength, {}, direction_of(bluest.mounting)})
                   .front()
                   .density;
}

Length Problem::pixel() const { return captures_.front().sensor.value_or(design_.output).pitch; }

Errors Problem::errors_at(const Eigen::VectorXd& unknowns) const {
    Errors errors = options_.start;
    for (int index = 0; index < units_.size(); ++index) errors[terms_[index].name] += unknowns[index] * units_[index];
    return errors;
}

Eigen::VectorXd Problem::unknowns_for(const Errors& errors) const {
    Errors start = options_.start;
    Eigen::VectorXd unknowns = Eigen::VectorXd::Zero(units_.size());
    for (int index = 0; index < units_.size(); ++index) {
        const std::string& name = terms_[index].name;
        if (errors.contains(name)) unknowns[index] = (errors.at(name) - start[name]) / units_[index];
    }
    return unknowns;
}

Design Problem::system_for(const Capture& capture, const Errors& errors) const {
    Design system = design_;
    system.output = capture.sensor.value_or(design_.output);
    if (capture.distance) system = at_distance(std::move(system), *capture.distance, direction_of(capture.mounting));
    system = with_errors(std::move(system), errors, capture.mounting);
    return capture.device_out ? without_device(system) : system;
}

Image Problem::predict(const Capture& capture, const Errors& errors) const {
    const Light light{capture.wavelength, capture.bandwidth, direction_of(capture.mounting)};
    return as_sensed(twin_.solver().solve(system_for(capture, errors), {&capture.amplitude, 1}, light).front().image,
                     capture);
}

Problem::Residuals Problem::residuals(const Eigen::VectorXd& unknowns, const Stage& stage) const {
    if (options_.between_steps) options_.between_steps();
    const Errors errors = errors_at(unknowns);
    Residuals result(stage.captures.size());
    parallel_jobs(static_cast<int>(result.size()), [&](int index) {
        const Capture& capture = captures_[stage.captures[index]];
        const auto quickly = [&] {
            Path path(system_for(capture, errors), capture.wavelength, direction_of(capture.mounting));
            return as_sensed(twin_.solver().propagator(std::move(path), density_).forward(capture.amplitude), capture);
        };
        result[index] = features(capture.image, capture, stage.binning) -
                        features(stage.exact ? predict(capture, errors) : quickly(), capture, stage.binning);
    });
    return result;
}

/// Long probes at coarse stages follow the trend, where short ones would follow the speckle.
double Problem::probe(const ErrorTerm& term, const Capture& capture, int binning) const {
    const Length bin = binning * pixel();
    const Length sideways =
        std::min(std::max(bin, detail_) / 15, 2 * detail_) * (binning > 1 ? 1 : std::min(1.0, 2 * (detail_ / bin)));
    if (term.kind == thickness || term.kind == layer_rotation || term.kind == rounding ||
        (term.kind >= tilt_x && term.kind <= falloff) || (term.kind >= cover && term.kind <= background))
        return plausible_size(term, design_) / 100;
    if (term.kind == etch) return binning > 1 ? 0.01 : 0.003;
    if (term.kind == rotation) return 2 * (sideways / width_of(capture.image.shape(), pixel()));
    return (is_axial(term) ? sideways * 4 * (detail_ / capture.wavelength) : sideways).si();
}

double Problem::resolution(int unknown) const {
    return probe(terms_[unknown], captures_.front(), 1) / 6 / units_[unknown];
}

Problem::Slopes Problem::slopes(const Eigen::VectorXd& unknowns, const Stage& stage) const {
    const Errors errors = errors_at(unknowns);
    const int count = static_cast<int>(terms_.size());
    Solver& solver = twin_.solver();
    // One sample for each feature carries most of the light at a quarter of the cost, and slopes need only be roughly
    // right.
    const double density = stage.careful ? density_ : std::min(density_, 1 / detail_.si());
    Slopes result;
    for (const std::size_t index : stage.captures) {
        if (options_.between_steps) options_.between_steps();
        const Capture& capture = captures_[index];
        const Direction direction = direction_of(capture.mounting);
        // One layout serves every probe, so that a change of grid is not taken for a change of image.
        Design roomy = system_for(capture, errors);
        if (std::ranges::count(terms_, rotation, &ErrorTerm::kind) > 0 && roomy.output.rotation == Angle())
            roomy.output.rotation = 0.01_deg;
        const auto layout = roomy.slab ? nullptr : solver.layout(Path(roomy, capture.wavelength, direction), density);
        const auto render = [&](const Errors& at, Length wavelength) {
            const Design system = system_for(capture, at);
            const Image light =
                layout ? solver.propagator(Path(system, wavelength, direction), layout).forward(capture.amplitude)
                       : solver.solve(system, {&capture.amplitude, 1}, {wavelength, capture.bandwidth}).front().image;
            return features(as_sensed(light, capture), capture, stage.binning);
        };
        const Eigen::VectorXf middle = render(errors, capture.wavelength);
        Eigen::MatrixXf& slopes = result.emplace_back(Eigen::MatrixXf::Zero(middle.size(), count + 1));
        parallel_jobs(count + 1, [&](int column) {
            if (column < count && terms_[column].acts_on(capture.mounting) &&
                (!capture.device_out || terms_[column].kind >= inner_gap)) {
                Errors probed = errors;
                const double step = probe(terms_[column], capture, stage.binning);
                probed[terms_[column].name] += step;
                slopes.col(column) = (render(probed, capture.wavelength) - middle) * (units_[column] / step);
            } else if (column == count && stage.exact && options_.wavelength_error > Length()) {
                const Length step = capture.wavelength / 5000;
                slopes.col(column) =
                    (render(errors, capture.wavelength + step) - middle) * (options_.wavelength_error / step);
            }
        });
    }
    return result;
}

}  // namespace lightbench::twin

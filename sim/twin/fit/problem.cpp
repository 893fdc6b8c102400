#include "sim/twin/fit/problem.hpp"

#include <algorithm>

#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using enum ErrorTerm::Kind;

Length width_of(Shape pixels, Length pitch) { return std::max(pixels.rows, pixels.columns) * pitch; }

Length length_of(const Design& design) {
    Length length;
    for (int index = 0; index < design.gap_count(); ++index) length += abs(design.gap(index).length);
    return length;
}

Eigen::VectorXf features(const Image& image, const Capture& capture, int binning) {
    const std::vector<float> values = features_of(image, capture, binning);
    return Eigen::Map<const Eigen::VectorXf>(values.data(), std::ssize(values));
}

bool can_show(const Capture& capture, const Stage& stage, const ErrorTerm& term) {
    if (!term.acts_on(capture.mounting) || (capture.device_out && term.kind < inner_gap)) return false;
    if (term.kind == rounding) return stage.is_exact();
    // Early on, these would only hide that the rest is still wrong.
    if (term.kind == blur) return stage.is_finest();
    return stage.detail != Stage::Detail::outline || (term.kind != cover && term.kind != layer_rotation);
}

/// A tilted beam gives nearly the same image if every plane moves to where the chief ray now crosses it. These are
/// those moves for each radian, by term, with the first layer staying.
Errors moves_with_tilt(const Design& design, const Capture& capture, bool along_x) {
    std::vector<double> layers;
    double length = 0;
    for (const auto& entry : design.stack) {
        const auto* gap = std::get_if<Gap>(&entry);
        if (gap == nullptr) layers.push_back(length);
        if (gap != nullptr)
            length += gap->length.si() / (capture.device_out ? 1 : gap->medium.index(capture.wavelength));
    }
    // The first layer's place along the light's way.
    const double origin = capture.mounting == Mounting::forward    ? layers.front()
                          : capture.mounting == Mounting::backward ? length - layers.front()
                                                                   : layers.back();
    const double sign =
        capture.mounting == Mounting::forward || (capture.mounting == Mounting::turned && along_x) ? 1 : -1;
    Errors moves;
    for (const ErrorTerm& term : error_terms(design, capture.mounting)) {
        if (term.kind == (along_x ? object_x : object_y)) moves[term.name] = -origin;
        if (term.kind == (along_x ? sensor_x : sensor_y)) moves[term.name] = (length - origin) * design.magnification();
        if (term.kind == (along_x ? layer_x : layer_y)) moves[term.name] = sign * (layers[term.index] - layers.front());
    }
    return moves;
}

}  // namespace

Problem::Problem(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options,
                 Unknowns unknowns)
    : design_(design),
      captures_(captures),
      solver_(twin.solver()),
      options_(options),
      unknowns_(std::move(unknowns)),
      detail_(design.input.pitch),
      uses_slices_(design.relief_model == ReliefOptics::slices) {
    for (int index = 0; index < design.layer_count(); ++index) detail_ = std::min(detail_, design.layer(index).pitch);
    const Capture& bluest = *std::ranges::min_element(captures, {}, &Capture::wavelength);
    const Length finest_fringe =
        bluest.wavelength * (length_of(design) / width_of(design.input.pixels, design.input.pitch));
    detail_ = std::min(detail_, std::max(finest_fringe, bluest.wavelength));
    const Light line{bluest.wavelength, {}, direction_of(bluest.mounting)};
    density_ = solver_.solve(system_for(bluest, unknowns_.start()), {&bluest.amplitude, 1}, line).front().density;
}

Length Problem::pixel() const {
    return captures_.front().sensor.value_or(design_.output).pitch / design_.magnification();
}

bool Problem::has_slices() const {
    for (int index = 0; index < design_.layer_count(); ++index) {
        if (plan_relief(design_.layer(index), captures_.front().wavelength, design_.relief_model).slices > 0)
            return true;
    }
    return false;
}

Design Problem::system_for(const Capture& capture, const Errors& errors) const {
    Design system = design_;
    if (system.relief_model == ReliefOptics::slices) system.relief_model = ReliefOptics::thick;
    system.output = capture.sensor.value_or(design_.output);
    if (capture.distance) system = at_distance(std::move(system), *capture.distance, direction_of(capture.mounting));
    system = with_errors(std::move(system), errors, capture.mounting);
    return capture.device_out ? without_device(system) : system;
}

ReliefBasis Problem::basis_for(const Capture& capture, const Errors& errors) const {
    return solver_.prepared({system_for(capture, errors), capture.wavelength, direction_of(capture.mounting)}).basis;
}

std::shared_ptr<const Layout> Problem::layout_for(const Capture& capture, const Errors& errors, double density) const {
    // The middle of a cell of errors is never zero, so the layout has room for every turn and for the beam.
    Errors nearby = errors;
    for (int index = 0; index < unknowns_.count(); ++index) {
        const double cell = unknowns_.unit(index) / 5;
        double& error = nearby.at(unknowns_.term(index).name);
        error = (std::floor(error / cell) + 0.5) * cell;
    }
    const ReliefBasis basis{system_for(capture, unknowns_.start()), capture.wavelength};
    return solver_.layout({system_for(capture, nearby), capture.wavelength, direction_of(capture.mounting), basis},
                          density);
}

Image Problem::light_for(const Capture& capture, const Errors& errors) const {
    Design system = system_for(capture, errors);
    const Light band{capture.wavelength, capture.bandwidth, direction_of(capture.mounting)};
    const Light line{band.wavelength, {}, band.direction};
    const auto solve = [&](const Light& light, const Design& basis) {
        return std::move(solver_.solve(system, {&capture.amplitude, 1}, light, basis).front().image);
    };
    if (!uses_slices_ || capture.device_out) return solve(band, system);
    // What the band changes is taken from the quick model, and only its middle goes through the slices.
    Image light(system.output.pixels);
    if (band.bandwidth > Length()) {
        const Design basis = system_for(capture, unknowns_.start());
        light = solve(band, basis);
        add_scaled(light, solve(line, basis), -1);
    }
    system.relief_model = ReliefOptics::slices;
    add_scaled(light, solve(line, system), 1);
    return light;
}

Image Problem::predict(const Capture& capture, const Errors& errors) const {
    if (options_.between_steps) options_.between_steps();
    return *predictions_.get({&capture, uses_slices_, errors}, 1,
                             [&] { return as_sensed(light_for(capture, errors), capture); });
}

Image Problem::predict_quickly(const Capture& capture, const Errors& errors) const {
    Path path(system_for(capture, errors), capture.wavelength, direction_of(capture.mounting),
              basis_for(capture, unknowns_.start()));
    return as_sensed(
        solver_.propagator(std::move(path), layout_for(capture, errors, density_)).forward(capture.amplitude), capture);
}

Problem::Residuals Problem::residuals(const Eigen::VectorXd& values, const Stage& stage) const {
    if (options_.between_steps) options_.between_steps();
    const Errors errors = unknowns_.errors_at(values);
    Residuals result(stage.captures.size());
    const auto compare = [&](int index) {
        const Capture& capture = captures_[stage.captures[index]];
        const Image sensed = stage.is_exact() ? predict(capture, errors) : predict_quickly(capture, errors);
        result[index] = features(capture.image, capture, stage.binning) - features(sensed, capture, stage.binning);
    };
    // One pass through a relief keeps every core busy.
    for (int index = 0; index < std::ssize(result) && stage.is_exact(); ++index) compare(index);
    if (!stage.is_exact()) parallel_jobs(static_cast<int>(result.size()), compare);
    return result;
}

/// Long probes at coarse stages follow the trend, where short ones would follow the speckle.
double Problem::probe(int unknown, const Capture& capture, int binning) const {
    const Length bin = binning * pixel();
    const Length sideways =
        std::min(std::max(bin, detail_) / 15, 2 * detail_) * (binning > 1 ? 1 : std::min(1.0, 2 * (detail_ / bin)));
    const double unit = unknowns_.unit(unknown);
    switch (unknowns_.term(unknown).kind) {
        case layer_x:
        case layer_y:
        case object_x:
        case object_y:
            return sideways.si() / unit;
        case sensor_x:
        case sensor_y:
            return sideways.si() * design_.magnification() / unit;
        case inner_gap:
        case object_gap:
        case sensor_gap:
            return 4 * (detail_ / capture.wavelength) * sideways.si() / unit;
        case layer_rotation:
        case rotation:
            return 2 * (sideways / width_of(capture.image.shape(), pixel())) / unit;
        case thickness:
            return 0.01;
        default:
            return binning > 1 ? 0.1 : 0.03;
    }
}

double Problem::resolution(int unknown) const {
    // With thick reliefs, the etch comes out up to this far off even where the captures have no flaw that the twin
    // lacks.
    constexpr double thick_etch = 0.003;
    const bool is_thick_etch = unknowns_.term(unknown).kind == etch && has_slices();
    return std::max(probe(unknown, captures_.front(), 1) / 6, is_thick_etch ? thick_etch / unknowns_.unit(unknown) : 0);
}

Eigen::MatrixXf Problem::jacobian_of(const Capture& capture, const Eigen::VectorXd& values, const Stage& stage) const {
    const int count = unknowns_.count();
    const Errors errors = unknowns_.errors_at(values);
    // One sample for each feature carries most of the light at a quarter of the cost, and the outline needs no more.
    const double density = stage.detail == Stage::Detail::outline ? std::min(density_, 1 / detail_.si()) : density_;
    const auto layout = design_.slab ? nullptr : layout_for(capture, errors, density);
    const ReliefBasis basis =
        design_.slab ? ReliefBasis() : basis_for(capture, stage.is_exact() ? errors : unknowns_.start());
    const auto propagator_for = [&](const Design& system, Length wavelength, double rounder) {
        ReliefBasis own = basis;
        if (rounder != 0) Parameter{rounding}.apply(own.design, rounder);
        return solver_.propagator({system, wavelength, direction_of(capture.mounting), own}, layout);
    };
    std::optional<Propagator> unchanged;
    Propagator::Trace trace;
    if (layout) unchanged.emplace(propagator_for(system_for(capture, errors), capture.wavelength, 0));
    const auto features_in = [&](const Image& light) {
        return features(as_sensed(light, capture), capture, stage.binning);
    };
    // A small change of etch acts much as on a thin layer. Only the rounding needs a new pass through the reliefs.
    const auto render = [&](const Eigen::VectorXd& at, Length wavelength) {
        const Errors changed = unknowns_.errors_at(at);
        const Design system = system_for(capture, changed);
        if (!layout) {
            const Light band{wavelength, capture.bandwidth};
            return features_in(solver_.solve(system, {&capture.amplitude, 1}, band).front().image);
        }
        const double rounder = errors.contains("rounding") ? changed.at("rounding") - errors.at("rounding") : 0;
        return features_in(propagator_for(system, wavelength, rounder).forward_beside(*unchanged, trace));
    };
    const Eigen::VectorXf middle =
        layout ? features_in(unchanged->forward(capture.amplitude, &trace)) : render(values, capture.wavelength);
    Eigen::MatrixXf columns = Eigen::MatrixXf::Zero(middle.size(), count + 1);
    // Where terms nearly cancel, the difference between their columns must be more exact than each column. So a tilt is
    // probed together with the moves that hide it, and at single pixels every probe is short.
    Eigen::MatrixXd directions = Eigen::MatrixXd::Identity(count, count);
    const auto fill = [&](int unknown) {
        const ErrorTerm& term = unknowns_.term(unknown);
        if (term.kind == tilt_x || term.kind == tilt_y) {
            for (const auto& [name, move] : moves_with_tilt(design_, capture, term.kind == tilt_x)) {
                if (const auto other = unknowns_.index_of(name))
                    directions(*other, unknown) = move * unknowns_.unit(unknown) / unknowns_.unit(*other);
            }
        }
        const bool is_short = stage.is_finest() && term.kind != rounding && !design_.slab;
        const double step = probe(unknown, capture, stage.binning) / (is_short ? 10 : 1);
        columns.col(unknown) = (render(values + step * directions.col(unknown), capture.wavelength) - middle) / step;
    };
    parallel_jobs(count + 1, [&](int column) {
        if (column < count && can_show(capture, stage, unknowns_.term(column))) fill(column);
        if (column < count || !stage.is_exact() || options_.wavelength_error == Length()) return;
        const Length step = capture.wavelength / 50'000;
        columns.col(column) = (render(values, capture.wavelength + step) - middle) * (options_.wavelength_error / step);
    });
    for (int unknown = 0; unknown < count; ++unknown) {
        for (int other = 0; other < count; ++other) {
            if (other != unknown && directions(other, unknown) != 0)
                columns.col(unknown) -= directions(other, unknown) * columns.col(other);
        }
    }
    return columns;
}

Problem::Jacobian Problem::jacobian(const Eigen::VectorXd& values, const Stage& stage) const {
    Jacobian result;
    for (const std::size_t index : stage.captures) {
        if (options_.between_steps) options_.between_steps();
        result.push_back(jacobian_of(captures_[index], values, stage));
    }
    return result;
}

}  // namespace lightbench::twin

#include "sim/twin/fit/stack/model.hpp"

#include <algorithm>

namespace lightbench::twin {
namespace {

Length last_gap(const Design& design, Direction direction) {
    if (design.stack.empty()) return {};
    const auto* gap = std::get_if<Gap>(direction == Direction::forward ? &design.stack.back() : &design.stack.front());
    return gap != nullptr ? gap->length : Length();
}

Length width_of(Shape pixels, Length pitch) { return std::max(pixels.rows, pixels.columns) * pitch; }

}  // namespace

std::optional<ErrorTerm> sensor_term(const Design& design, Mounting mounting, ErrorTerm::Kind kind) {
    const std::vector<ErrorTerm> terms = error_terms(design, mounting);
    const auto found = std::ranges::find(terms, kind, &ErrorTerm::kind);
    return found == terms.end() ? std::nullopt : std::optional(*found);
}

Image PlaneOptics::forward(const Field& input, Traces* traces) const {
    if (traces != nullptr) traces->resize(lines_.size());
    Image sum;
    for (std::size_t line = 0; line < lines_.size(); ++line) {
        const Image image = lines_[line].first.forward(input, traces != nullptr ? &(*traces)[line] : nullptr);
        if (sum.empty()) sum = Image(image.shape());
        add_scaled(sum, image, lines_[line].second);
    }
    return sum;
}

Field PlaneOptics::backward(const Traces& traces, const Image& image_gradient) {
    Field sum;
    for (std::size_t line = 0; line < lines_.size(); ++line) {
        Field gradient;
        lines_[line].first.backward(traces[line], image_gradient, &gradient);
        if (sum.empty()) sum = Field(gradient.shape());
        for (std::size_t pixel = 0; pixel < sum.size(); ++pixel)
            sum.data()[pixel] += static_cast<float>(lines_[line].second) * gradient.data()[pixel];
    }
    return sum;
}

Length StackModel::given_distance(std::size_t index) const {
    return captures[index].distance.value_or(last_gap(design, direction_of(captures[index].mounting)));
}

Design StackModel::system(std::size_t index, const Pose& pose) const {
    const Capture& capture = captures[index];
    Design system = design;
    system.output = capture.sensor.value_or(design.output);
    // With no gap at all the twin takes pixels as flat and exact, which no plane just beside it is like.
    const Length least_gap = capture.wavelength / 10'000;
    const Length distance = given_distance(index) + Length::from_si(pose[along_beam]) + least_gap;
    system =
        with_errors(at_distance(std::move(system), distance, direction_of(capture.mounting)), errors, capture.mounting);
    system.output.offset.x += Length::from_si(pose[0]);
    system.output.offset.y += Length::from_si(pose[1]);
    system.input.pixels = {design.input.pixels.rows + 2 * margin, design.input.pixels.columns + 2 * margin};
    return capture.device_out ? without_device(system) : system;
}

std::shared_ptr<const Layout> StackModel::layout(std::size_t index, const Pose& pose) const {
    const Capture& capture = captures[index];
    return solver->layout(Path(system(index, pose), capture.wavelength, direction_of(capture.mounting)), density);
}

PlaneOptics StackModel::optics(std::size_t index, const Pose& pose, const Pose& near) const {
    const Capture& capture = captures[index];
    const Light light{capture.wavelength, capture.bandwidth, direction_of(capture.mounting)};
    PlaneOptics optics;
    for (const auto [position, weight] : gauss_legendre(capture.bandwidth > Length() ? lines : 1)) {
        const Length wavelength = wavelength_at(light, position);
        auto grids = solver->layout(Path(system(index, near), wavelength, light.direction), density);
        optics.add_line(solver->propagator(Path(system(index, pose), wavelength, light.direction), std::move(grids)),
                        weight);
    }
    return optics;
}

Image StackModel::light(std::size_t index, const Pose& pose, const Field& input) const {
    return optics(index, pose, pose).forward(input);
}

std::vector<Image> StackModel::jacobian(std::size_t index, const Pose& pose, const Field& input, const Image& light,
                                        int count) const {
    std::vector<Image> columns;
    for (int part = 0; part < count; ++part) {
        const double probe = part == along_beam ? depth(index) / 200 : 0.02 / density;
        Image change = optics(index, pose + probe * Pose::Unit(part), pose).forward(input);
        add_scaled(change, light, -1);
        for (float& value : change.values()) value /= static_cast<float>(probe);
        columns.push_back(std::move(change));
    }
    return columns;
}

double StackModel::depth(std::size_t index) const {
    const double wavelength = captures[index].wavelength.si();
    const double frequency = std::min(density / 2, 1 / wavelength);
    return 2 / (wavelength * frequency * frequency);
}

int StackModel::useful_margin() const {
    constexpr int least = 8;
    const Length width = width_of(design.input.pixels, design.input.pitch);
    Length needed;
    for (std::size_t index = 0; index < captures.size(); ++index) {
        const Design seen = system(index, Pose::Zero());
        Length length;
        for (int gap = 0; gap < seen.gap_count(); ++gap) length += abs(seen.gap(gap).length);
        const Length zone = Length::from_si(std::sqrt(length.si() * captures[index].wavelength.si()));
        const Length off_centre =
            std::max(abs(seen.output.offset.x - seen.input.offset.x), abs(seen.output.offset.y - seen.input.offset.y));
        const Length overhang =
            std::max(
                seen.output.pixels.rows * seen.output.pitch - design.input.pixels.rows * design.input.pitch,
                seen.output.pixels.columns * seen.output.pitch - design.input.pixels.columns * design.input.pitch) /
            2;
        // A smooth beam's light comes from a few Fresnel zones round each point.
        needed = std::max({needed, 2 * zone, overhang + off_centre + 5 * zone});
    }
    return least + static_cast<int>(std::min(needed, width) / design.input.pitch);
}

void StackModel::for_each(std::span<const std::size_t> indices, const std::function<void(std::size_t)>& work) const {
    double memory = 0;
    for (const std::size_t index : indices) memory = std::max(memory, lines * layout(index, Pose::Zero())->memory);
    solver->run_jobs(static_cast<int>(indices.size()), memory, [&](int place) { work(indices[place]); });
}

}  // namespace lightbench::twin

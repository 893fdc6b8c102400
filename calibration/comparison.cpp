#include "calibration/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "calibration/model.hpp"
#include "calibration/reduction/locate.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/cache.hpp"
#include "common/metrics.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::size_t cached_bytes = 200'000'000;
constexpr std::size_t most_other_objects = 100;
/// Below this share of the brightest line, a line cannot be told from that one's leak.
constexpr double faintest_line = 0.01;

/// A frame, or the twin's version of it, after W.
struct Channels {
    std::vector<Image> on_sensor;
    std::vector<Image> on_field;
};

/// The pixels of the field that can be scored: those of which the frame holds at least half.
class Coverage {
public:
    explicit Coverage(const FieldMap& map) : shares_(map.coverage()) {}

    const Image& shares() const { return shares_; }

    /// Of an image that was resampled from the frame: the mean over the part of each pixel that is there.
    Image evened(Image image) const {
        std::ranges::transform(image.values(), shares_.values(), image.data(),
                               [](float value, float share) { return share >= least ? value / share : 0; });
        return image;
    }

    std::vector<float> scored(const Image& image) const {
        std::vector<float> values;
        for (std::size_t index = 0; index < image.size(); ++index) {
            if (shares_.data()[index] >= least) values.push_back(image.data()[index]);
        }
        return values;
    }

private:
    static constexpr float least = 0.5;
    Image shares_;
};

/// How the frames of one scene are reduced.
struct Reduction {
    FieldMap map;
    Mosaic mosaic;
    std::vector<Length> lines;
    std::vector<Planes> responses;
    ColourMatrix matrix;

    Channels apply(const Image& window, const ColourMatrix& weights) const {
        Channels channels{channels_of(window, mosaic, weights)};
        for (const Image& channel : channels.on_sensor) channels.on_field.push_back(map.resample(channel));
        return channels;
    }
};

double mean_of(const Image& image) { return sum_of(image.values()) / static_cast<double>(image.size()); }

/// Refuses a capture in which a line is too faint to score.
Signals signals_of(const Channels& capture, const Corrected& corrected, const Reduction& reduction) {
    Signals signals;
    for (const Image& image : capture.on_field) signals.push_back(mean_of(image));
    const double least = std::max(corrected.faintest, faintest_line * std::ranges::max(signals));
    for (std::size_t line = 0; line < signals.size(); ++line) {
        if (signals[line] >= least) continue;
        throw Error(Cause::out_of_range,
                    fmt::format("there is no signal at {} ({:.2g} counts a pixel)", to_string(reduction.lines[line]),
                                signals[line] * corrected.exposure.si()),
                    "Check the light and the polarizer, or lengthen the exposure");
    }
    return signals;
}

/// Adds the scores and images of one line.
struct Scorer {
    Comparison& comparison;
    std::string suffix;

    void add(const std::string& name, std::optional<double> value) const {
        if (value && std::isfinite(*value)) comparison.scores.emplace_back(name + suffix, *value);
    }

    void add_pair(const std::string& names, const Image& image, const Image& target, const Coverage& coverage) const {
        if (image.shape() != target.shape()) return;
        const std::vector<float> values = coverage.scored(image);
        const std::vector<float> wanted = coverage.scored(target);
        add("pcc_" + names, pcc(values, wanted));
        add("nmse_" + names, nmse(values, wanted));
        add("psnr_" + names, psnr(values, wanted));
    }
};

}  // namespace

struct Comparer::State {
    Optics optics;
    Records records;
    twin::Twin& twin;
    Cache<std::tuple<std::string, Length, View, std::optional<Length>, std::map<std::string, double>, bool>, Image>
        predictions{cached_bytes};

    FieldMap map_for(const Scene& scene) const {
        return {optics.sensor, optics.design.output, placement_for(records, scene)};
    }

    Reduction reduction_for(const Scene& scene) const {
        if (scene.lines.empty()) throw Error(Cause::bad_input, "no line is lit", "Set a wavelength");
        std::vector<Length> lines = wavelengths_of(scene);
        std::vector<Planes> responses = responses_to(lines, optics.sensor.mosaic, records);
        ColourMatrix matrix = unmixing_matrix(responses, lines);
        return {map_for(scene), optics.sensor.mosaic, std::move(lines), std::move(responses), std::move(matrix)};
    }

    Corrected corrected(const Reduction& reduction, std::span<const Frame> frames, std::span<const Frame> dark) const {
        Corrected result = Corrector(optics.sensor, records).correct(frames, dark, reduction.map.window());
        refuse_clipping(result);
        return result;
    }

    /// On the pixels of `grid`. The cover glass, the blur and the background stay as they were fitted.
    Image light_on(const twin::OutputPlane& grid, const Scene& scene, Length line) const {
        twin::Design design = design_for(optics, records, scene);
        design.output.pixels = grid.pixels;
        design.output.pitch = grid.pitch;
        // An axis may have moved the sensor, and the grid with it.
        design.output.offset = {grid.offset.x + (design.output.offset.x - optics.design.output.offset.x),
                                grid.offset.y + (design.output.offset.y - optics.design.output.offset.y)};
        design.output.rotation = grid.rotation;
        const Field amplitude = amplitude_for(optics, records, scene.object);
        return twin.simulate_amplitudes(design, {&amplitude, 1}, light_at(optics, records, line)).front();
    }

    /// On the pixels of the window of `map`; with no map, on the field's.
    std::shared_ptr<const Image> predict(const Scene& scene, Length line, const FieldMap* map) {
        const Shape shape = map != nullptr ? map->window().shape : optics.design.output.pixels;
        const std::tuple key{scene.object, line, view_of(scene), scene.distance, scene.moves, map != nullptr};
        return predictions.get(key, shape.size() * sizeof(float), [&] {
            if (map == nullptr) return light_on(optics.design.output, scene, line);
            // Light that misses the field adds to its background too, and backward that is most of the light.
            const bool has_background = design_for(optics, records, scene).output.background != Fraction();
            const FieldMap lit = has_background ? surroundings(optics, placement_for(records, scene)) : *map;
            const Image light = lit.orientation().as_framed(light_on(lit.sensor_plane(), scene, line));
            return image_of(mat_of(light)(rectangle(map->window()) - rectangle(lit.window()).tl()));
        });
    }

    /// The twin's mean light with the device out, in as much of the field as a reference holds.
    double bare_light(Scene scene, Length line) {
        scene.device_in = scene.backward = false;
        const Record* registration = find(records, registration_subject(View::device_out));
        if (registration == nullptr || !Placement::is_in(*registration)) return mean_of(*predict(scene, line, nullptr));
        const FieldMap map = map_for(scene);
        return mean_of(map.resample(*predict(scene, line, &map)));
    }

    /// The twin's frame through the capture's own reduction, for unit incident intensity in each line.
    Channels predicted(const Scene& scene, const Reduction& reduction, const Signals& signals) {
        Image mosaic(reduction.map.window().shape);
        std::vector<double> brightness;
        for (std::size_t line = 0; line < signals.size(); ++line) {
            const auto light = predict(scene, reduction.lines[line], &reduction.map);
            const double mean = mean_of(*light);
            if (!(mean > 0)) {
                throw Error(Cause::out_of_range,
                            "the twin predicts no light for '" + scene.object + "', but there is some",
                            "Check that the right object is in the beam");
            }
            // The lines' relative brightness sets only how much each leaks into the others.
            brightness.push_back(signals[line] / mean);
            add_as_sensed(*light, reduction.responses[line], brightness.back(), reduction.mosaic, mosaic);
        }
        Channels channels = reduction.apply(mosaic, reduction.matrix);
        for (std::size_t line = 0; line < signals.size(); ++line) {
            for (float& value : channels.on_field[line].values()) value /= static_cast<float>(brightness[line]);
        }
        return channels;
    }

    /// What the capture scores against objects that it is not of: the PCC that means nothing.
    std::optional<double> baseline(const Image& capture, const std::string& object, const Coverage& coverage) const {
        double sum = 0;
        std::size_t count = 0;
        for (const auto& [name, other] : optics.objects) {
            if (name == object || name == optics.calibration_object || other.shape() != capture.shape()) continue;
            const auto score = pcc(coverage.scored(capture), coverage.scored(other));
            sum += score.value_or(0);
            if (score && ++count == most_other_objects) break;
        }
        return count > 0 ? std::optional(sum / static_cast<double>(count)) : std::nullopt;
    }

    /// With one of the primaries lit alone, what their W puts in the other channels.
    void add_leak(const Scorer& scorer, const Reduction& reduction, const Image& window) const {
        const std::vector<Length>& primaries = optics.primaries;
        const auto lit = std::ranges::find(primaries, colour_subject(reduction.lines.front()), colour_subject);
        const auto known = [&](Length line) { return records.contains(colour_subject(line)); };
        if (reduction.lines.size() > 1 || primaries.size() < 2 || lit == primaries.end() ||
            !std::ranges::all_of(primaries, known))
            return;
        const std::vector<Planes> responses = responses_to(primaries, reduction.mosaic, records);
        if (!can_unmix(responses)) return;
        const std::vector<Image> channels = reduction.apply(window, unmixing_matrix(responses, primaries)).on_field;
        const Image& own = channels[lit - primaries.begin()];
        double mean = 0;
        double magnitude = 0;
        for (const Image& other : channels) {
            if (&other == &own) continue;
            double sum = 0;
            for (const float value : other.values()) sum += std::abs(value);
            mean = std::max(mean, std::abs(sum_of(other.values())));
            magnitude = std::max(magnitude, sum);
        }
        scorer.add("leak_mean", mean / sum_of(own.values()));
        scorer.add("leak_magnitude", magnitude / sum_of(own.values()));
    }
};

std::vector<std::string> score_suffixes(const Scene& scene) {
    if (scene.lines.size() == 1) return {""};
    std::vector<std::string> suffixes;
    for (const SpectralLine& line : scene.lines)
        std::erase(suffixes.emplace_back("@" + colour_subject(line.wavelength).key), ' ');
    return suffixes;
}

std::vector<Subject> needed_for(const Optics& optics, const Scene& scene) {
    std::vector<Subject> subjects{{"dark", ""}};
    if (optics.sensor.mosaic != Mosaic::mono) {
        for (const SpectralLine& line : scene.lines) subjects.push_back(colour_subject(line.wavelength));
    }
    subjects.push_back(registration_subject(view_of(scene)));
    return subjects;
}

Comparer::Comparer(Optics optics, Records records, twin::Twin& twin)
    : state_(new State{std::move(optics), std::move(records), twin}) {}

Comparer::~Comparer() = default;

void Comparer::check(const Scene& scene) const {
    object_named(state_->optics, scene.object);
    if (scene.device_in && scene.object == state_->optics.calibration_object) {
        throw Error(Cause::bad_input,
                    "'" + scene.object + "' is the calibration object, so its scores would flatter the bench",
                    "Compare another object");
    }
    require(state_->records, {"dark", ""});
    state_->reduction_for(scene).map.require_most();
}

Signals Comparer::signals(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark) const {
    const Reduction reduction = state_->reduction_for(scene);
    const Corrected corrected = state_->corrected(reduction, frames, dark);
    return signals_of(reduction.apply(corrected.rates, reduction.matrix), corrected, reduction);
}

std::vector<std::pair<std::string, Image>> Comparer::sensor_images(const Scene& scene, std::span<const Frame> frames,
                                                                   std::span<const Frame> dark) const {
    const Optics& optics = state_->optics;
    twin::OutputPlane fine = optics.design.output;
    const int parts = std::max(1, static_cast<int>(std::ceil(fine.pitch / optics.sensor.pitch - 1e-6)));
    fine.pixels = {fine.pixels.rows * parts, fine.pixels.columns * parts};
    fine.pitch = fine.pitch / parts;
    Reduction reduction = state_->reduction_for(scene);
    reduction.map = FieldMap(optics.sensor, fine, placement_for(state_->records, scene));

    const Corrected corrected = state_->corrected(reduction, frames, dark);
    const Channels capture = reduction.apply(corrected.rates, reduction.matrix);
    const Channels twin = state_->predicted(scene, reduction, signals_of(capture, corrected, reduction));
    const Image& coarse = object_named(optics, scene.object);
    Image object({coarse.rows() * parts, coarse.columns() * parts});
    for (int y = 0; y < object.rows(); ++y) {
        for (int x = 0; x < object.columns(); ++x) object(y, x) = coarse(y / parts, x / parts);
    }
    std::vector<std::pair<std::string, Image>> images{{"object", std::move(object)}};
    const Coverage coverage(reduction.map);
    for (std::size_t line = 0; const std::string& suffix : score_suffixes(scene)) {
        images.emplace_back("capture" + suffix, coverage.evened(capture.on_field[line]));
        images.emplace_back("twin" + suffix, coverage.evened(twin.on_field[line++]));
    }
    return images;
}

Comparison Comparer::drift(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark) const {
    const Reduction reduction = state_->reduction_for(scene);
    const Corrected corrected = state_->corrected(reduction, frames, dark);
    const Channels capture = reduction.apply(corrected.rates, reduction.matrix);
    Comparison comparison{.signals = signals_of(capture, corrected, reduction)};
    const Channels twin = state_->predicted(scene, reduction, comparison.signals);
    const auto line = std::ranges::max_element(comparison.signals) - comparison.signals.begin();
    const Scorer scorer{comparison, ""};
    scorer.add("drift_pcc", pcc(capture.on_field[line].values(), twin.on_field[line].values()));
    if (const auto shift = shift_between(capture.on_field[line], twin.on_field[line])) {
        const double pitch = state_->optics.design.output.pitch.si();
        scorer.add("drift", std::hypot((*shift)[0], (*shift)[1]) * pitch);
        scorer.add("drift_x", (*shift)[0] * pitch);
        scorer.add("drift_y", (*shift)[1] * pitch);
    }
    return comparison;
}

Comparison Comparer::compare(const Scene& scene, std::span<const Frame> frames, std::span<const Frame> dark,
                             const Signals& reference) const {
    check(scene);
    const Reduction reduction = state_->reduction_for(scene);
    const Corrected corrected = state_->corrected(reduction, frames, dark);
    const Channels capture = reduction.apply(corrected.rates, reduction.matrix);
    Comparison comparison{.signals = signals_of(capture, corrected, reduction)};
    const std::size_t lines = reduction.lines.size();
    const std::vector<std::string> suffixes = score_suffixes(scene);
    for (std::size_t line = 0; line < lines; ++line) {
        Scorer{comparison, suffixes[line]}.add("signal", comparison.signals[line]);
    }
    if (!scene.device_in) return comparison;

    const Image& object = object_named(state_->optics, scene.object);
    const Channels twin = state_->predicted(scene, reduction, comparison.signals);
    comparison.scores.emplace_back("clipped", corrected.clipped);
    const Coverage coverage(reduction.map);
    if (reduction.map.overhang() > 0) comparison.scores.emplace_back("field_in_frame", mean_of(coverage.shares()));
    comparison.images.emplace_back("object", object);
    for (std::size_t line = 0; line < lines; ++line) {
        const Scorer scorer{comparison, suffixes[line]};
        Image seen = coverage.evened(capture.on_field[line]);
        Image predicted = coverage.evened(twin.on_field[line]);
        scorer.add_pair("capture_object", seen, object, coverage);
        scorer.add_pair("twin_object", predicted, object, coverage);
        scorer.add_pair("capture_twin", seen, predicted, coverage);
        scorer.add("pcc_capture_twin_sensor", pcc(capture.on_sensor[line].values(), twin.on_sensor[line].values()));
        if (const auto shift = shift_between(seen, predicted)) {
            scorer.add("shift_x", (*shift)[0] * state_->optics.design.output.pitch.si());
            scorer.add("shift_y", (*shift)[1] * state_->optics.design.output.pitch.si());
        }
        scorer.add("pcc_capture_others", state_->baseline(seen, scene.object, coverage));
        if (reference.size() == lines) scorer.add("efficiency_capture", comparison.signals[line] / reference[line]);
        if (state_->optics.design.layer_count() > 0)
            scorer.add("efficiency_twin",
                       mean_of(twin.on_field[line]) / state_->bare_light(scene, reduction.lines[line]));
        state_->add_leak(scorer, reduction, corrected.rates);
        comparison.images.emplace_back("capture" + scorer.suffix, std::move(seen));
        comparison.images.emplace_back("twin" + scorer.suffix, std::move(predicted));
    }
    return comparison;
}

}  // namespace lightbench::calibration

#include "daemon/engine/analyst.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/json.hpp"
#include "daemon/engine/rates.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;
using store::Role;

/// Keeps the backlog of slow work short, so that a pause or an abort is soon over.
constexpr std::size_t weight_of_slow_work = 16 << 20;
constexpr std::size_t most_references = 200'000;

}  // namespace

void add_fault(store::RunWriter& writer, store::Point& point, std::string_view cause) {
    const std::size_t column = writer.columns().position({"fault", Role::about});
    const auto* earlier = column < point.cells.size() ? std::get_if<std::string>(&point.cells[column]) : nullptr;
    point.put(column, earlier != nullptr ? fmt::format("{}{} {}", *earlier, earlier->ends_with('.') ? "" : ";", cause)
                                         : std::string(cause));
}

std::string to_text(const View& view) {
    Json lines = Json::array();
    for (const SpectralLine& line : view.scene.lines) lines.push_back({line.wavelength.si(), line.amplitude.si()});
    Json json{{"object", view.scene.object},
              {"lines", lines},
              {"backward", view.scene.backward},
              {"device_in", view.scene.device_in},
              {"lighting", view.lighting}};
    if (view.scene.distance) json["distance"] = view.scene.distance->si();
    return dumped(json);
}

View parse_view(const std::string& text) {
    const Json json = Json::parse(text);
    View view{{.object = json.at("object"), .backward = json.at("backward"), .device_in = json.at("device_in")},
              json.at("lighting")};
    for (const Json& line : json.at("lines"))
        view.scene.lines.push_back({Length::from_si(line.at(0)), Fraction::from_si(line.at(1))});
    if (json.contains("distance")) view.scene.distance = Length::from_si(json.at("distance"));
    return view;
}

std::string to_text(const calibration::Sample& sample) {
    return dumped(Json{{"label", sample.label.value_or(-1)},
                       {"task", sample.task},
                       {"wavelength", sample.wavelength.si()},
                       {"bandwidth", sample.bandwidth.si()},
                       {"power", sample.source_power.si()},
                       {"twin", sample.with_twin},
                       {"readings", sample.readings}});
}

calibration::Sample parse_sample(const std::string& text, Image input) {
    const Json json = Json::parse(text);
    const int label = json.at("label");
    return {std::move(input),
            label < 0 ? std::nullopt : std::optional(label),
            json.at("task"),
            Length::from_si(json.at("wavelength")),
            Length::from_si(json.at("bandwidth")),
            Power::from_si(json.at("power")),
            json.at("twin"),
            json.at("readings")};
}

/// What a worker needs to complete one point.
struct Analyst::Errand {
    PointKind kind;
    std::vector<Capture> captures;
    std::optional<View> view;
    /// By camera, where the run has had a dark point: its frames, and the level at this point's exposure.
    std::map<std::string, std::vector<Frame>> darks;
    std::map<std::string, std::optional<double>> dark_levels;
    std::shared_future<calibration::Signals> reference;
    bool expects_reference = false;
    std::promise<calibration::Signals> own_signals;
    calibration::Signals signals;
};

Analyst::Analyst(store::RunWriter& writer, store::Reader& reader, std::optional<Comparing> comparing)
    : writer_(writer), comparing_(std::move(comparing)) {
    const store::RunId run = writer.run();
    std::int64_t last_dark = -1;
    for (const auto& [point, kind] : reader.cells(run, "kind", Role::about)) {
        if (kind == store::Cell("dark")) last_dark = point;
    }
    for (const store::CameraEntry& camera : reader.cameras(run)) {
        if (last_dark < 0) break;
        remember_dark({camera.name, camera.format, reader.frames(run, last_dark, camera.name)});
    }
    for (const auto& [point, cell] : reader.cells(run, "reference", Role::about)) {
        const Json stored = Json::parse(std::get<std::string>(cell));
        std::promise<calibration::Signals> signals;
        signals.set_value(stored.at("signals"));
        references_[stored.at("lighting")] = signals.get_future();
    }
}

void Analyst::put(store::Point& point, std::string name, store::Cell cell, Dimension dimension, Role role) {
    point.put(writer_.columns().position({std::move(name), role, dimension}), std::move(cell));
}

void Analyst::record(Recorder& recorder, store::Point point, PointKind kind, std::vector<Capture> captures,
                     std::optional<View> view, Duration analysis) {
    if (captures.empty() && !view && analysis == 0_s) return recorder.add(std::move(point));
    const bool runs_twin = view && (!view->sample || view->sample->with_twin);
    std::size_t weight = runs_twin || analysis > 0_s ? weight_of_slow_work : 0;
    for (const Capture& capture : captures) {
        for (const Frame& frame : capture.frames) {
            point.frames.push_back(writer_.place_frame(capture.camera, frame.exposure));
            weight += frame.pixels->values().size_bytes();
        }
        if (kind == PointKind::dark) remember_dark(capture);
    }
    const auto errand = std::make_shared<Errand>(Errand{kind, std::move(captures), std::move(view)});
    for (const Capture& capture : errand->captures) {
        if (!darks_.contains(capture.camera)) continue;
        errand->darks[capture.camera] = darks_.at(capture.camera).latest;
        if (kind != PointKind::dark) errand->dark_levels[capture.camera] = dark_level_for(point, capture);
    }
    if (errand->view && !errand->view->scene.device_in) {
        if (references_.size() >= most_references) references_.clear();
        references_[errand->view->lighting] = errand->own_signals.get_future();
    } else if (errand->view && references_.contains(errand->view->lighting)) {
        errand->reference = references_.at(errand->view->lighting);
    }

    errand->expects_reference = !references_.empty() || (comparing_ && comparing_->has_references);

    const auto work = [this, errand, analysis](store::Point& result) {
        auto entry = result.frames.begin();
        for (const Capture& capture : errand->captures) {
            for (const Frame& frame : capture.frames) writer_.write_frame(*entry++, frame.pixels);
            describe(result, *errand, capture);
            if (errand->view && !errand->view->sample && capture.camera == comparing_->camera)
                compare(result, *errand, capture);
        }
        if (errand->view && errand->view->sample) classify(result, *errand);
        std::this_thread::sleep_for(std::chrono::duration<double>(analysis.si()));
    };
    // Workers take points in order, so a reference is in hand before any point that waits for it; and it always
    // answers.
    const auto answering = [errand, work](store::Point& result) {
        const absl::Cleanup answer = [&] { errand->own_signals.set_value(errand->signals); };
        work(result);
    };
    recorder.add(std::move(point), answering, weight);
}

void Analyst::remember_dark(const Capture& capture) {
    if (capture.frames.empty()) return;
    Darks& darks = darks_[capture.camera];
    darks.latest = capture.frames;
    darks.levels.add(capture.frames.front().exposure, levels_over(capture.frames, capture.format).mean);
}

std::optional<double> Analyst::dark_level_for(const store::Point& point, const Capture& capture) {
    const Darks& darks = darks_.at(capture.camera);
    const Duration exposure = capture.frames.front().exposure;
    if (!calibration::same_exposure(darks.latest.front().exposure, exposure)) {
        const std::size_t column = writer_.columns().position({dark_level_name(capture.camera), Role::about});
        if (const auto* level = column < point.cells.size() ? std::get_if<double>(&point.cells[column]) : nullptr)
            return *level;
    }
    return darks.levels.at(exposure);
}

void Analyst::describe(store::Point& point, const Errand& errand, const Capture& capture) {
    const calibration::FrameLevels levels = levels_over(capture.frames, capture.format);
    const Duration exposure = capture.frames.front().exposure;
    put(point, capture.camera + ".exposure", exposure.si(), Dimension::time);
    put(point, capture.camera + ".mean", levels.mean);
    put(point, capture.camera + ".peak", levels.peak);
    put(point, capture.camera + ".clipped", levels.clipped, Dimension::fraction);
    const auto found = errand.dark_levels.find(capture.camera);
    if (found == errand.dark_levels.end() || exposure == 0_s) return;
    const std::optional<double> dark = found->second;
    // Scores allow for the dark current by the calibration, so a point that has them lacks little without a rate.
    if (!dark && errand.view) return;
    try {
        if (!dark)
            throw Error(Cause::bad_input, "no dark frame was exposed for " + to_string(exposure), "Add one before it");
        put(point, capture.camera + ".rate", rate_of(capture.frames, capture.format, levels, *dark).si(),
            Dimension::frequency);
    } catch (const Error& error) {
        add_fault(writer_, point, error.about("no " + capture.camera + ".rate").what());
    }
}

void Analyst::classify(store::Point& point, const Errand& errand) {
    const calibration::Sample& sample = *errand.view->sample;
    const calibration::Classifier& classifier = *comparing_->classifier;
    put(point, "sample", to_text(sample), Dimension::number, Role::about);
    point.images.emplace_back("object", sample.input);
    const auto capture = std::ranges::find(errand.captures, comparing_->camera, &Capture::camera);
    const auto dark = errand.darks.find(comparing_->camera);
    try {
        if (const auto label = classifier.label_of(sample)) put(point, "label", static_cast<double>(*label));
        if (capture == errand.captures.end() && sample.readings.empty())
            throw Error(Cause::instrument, "a port has no reading, so there is no answer");
        calibration::Classified classified =
            classifier.classify(sample, capture != errand.captures.end() ? capture->frames : std::span<const Frame>(),
                                dark != errand.darks.end() ? dark->second : std::span<const Frame>());
        for (auto& [name, value] : calibration::results_of(classified)) put(point, std::move(name), value);
        put(point, "classes", fmt::format("{}", fmt::join(classified.classes, ",")), Dimension::number, Role::about);
        std::ranges::move(classified.images, std::back_inserter(point.images));
    } catch (...) {
        add_fault(writer_, point, to_error(std::current_exception()).what());
    }
}

void Analyst::explain_gaps(store::Point& point, const Errand& errand, const calibration::Signals& reference) {
    if (errand.reference.valid() && reference.empty()) {
        add_fault(writer_, point, "no efficiency: its reference, with the device out, has a fault");
    } else if (reference.empty() && errand.expects_reference) {
        add_fault(writer_, point,
                  "no efficiency: no reference, lit alike with the device out, came before it. Put 'out' first.");
    }
    for (const auto& [name, image] : point.images) {
        if (name == "object" && std::ranges::min(image.values()) == std::ranges::max(image.values()))
            add_fault(writer_, point, "no PCC with the object: it is uniform");
    }
}

void Analyst::compare(store::Point& point, Errand& errand, const Capture& capture) {
    const View& view = *errand.view;
    put(point, "scene", to_text(view), Dimension::number, Role::about);
    if (errand.kind == PointKind::reference && view.scene.device_in) return;
    const bool checks_drift = errand.kind == PointKind::calibration && view.scene.device_in;
    const auto found = errand.darks.find(capture.camera);
    const auto dark = found != errand.darks.end() ? found->second : std::span<const Frame>();
    const calibration::Comparer& comparer = *comparing_->comparer;
    try {
        const auto reference = errand.reference.valid() ? errand.reference.get() : calibration::Signals();
        calibration::Comparison comparison = checks_drift
                                                 ? comparer.drift(view.scene, capture.frames, dark)
                                                 : comparer.compare(view.scene, capture.frames, dark, reference);
        for (auto& [name, score] : comparison.scores) {
            const bool is_length = name.starts_with("shift_") || (checks_drift && name != "drift_pcc");
            put(point, std::move(name), score, is_length ? Dimension::length : Dimension::number);
        }
        point.images = std::move(comparison.images);
        errand.signals = std::move(comparison.signals);
        if (view.scene.device_in && !checks_drift) explain_gaps(point, errand, reference);
    } catch (...) {
        add_fault(writer_, point, to_error(std::current_exception()).what());
    }
    if (checks_drift) return;
    if (view.scene.device_in) {
        put(point, "direction", view.scene.backward ? "backward" : "forward");
    } else {
        const Json reference{{"lighting", view.lighting}, {"signals", errand.signals}};
        put(point, "reference", reference.dump(), Dimension::number, Role::about);
    }
}

}  // namespace lightbench::daemon

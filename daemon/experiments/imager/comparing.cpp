#include "daemon/experiments/imager/comparing.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/json.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;
using store::Role;

constexpr Duration time_a_line = 70_ms;
constexpr std::size_t most_references = 200'000;

std::optional<LitScene> scene_of(const Observation& observation) {
    const std::string* text = observation.text(scene_column.name, Role::about);
    return text != nullptr ? std::optional(parse_scene(*text)) : std::nullopt;
}

/// The scene of a point that is scored as an image or serves as a reference, and so not of a check for drift.
std::optional<LitScene> imaged_scene(const Observation& observation) {
    auto lit = scene_of(observation);
    return lit && (observation.kind == PointKind::measure || !lit->scene.device_in) ? lit : std::nullopt;
}

class Comparison final : public Analysis {
public:
    Comparison(std::string camera, calibration::Optics optics, calibration::Records records, twin::Twin& twin)
        : camera_(std::move(camera)), optics_(optics), comparer_(std::move(optics), std::move(records), twin) {}

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override { return score_columns(); }

    std::vector<calibration::Subject> calibrations_for(const Observation& observation) const override {
        const auto lit = scene_of(observation);
        return lit ? calibration::needed_for(optics_, lit->scene) : std::vector<calibration::Subject>();
    }

    void check(const Observation& observation) const override {
        if (const auto lit = scene_of(observation)) comparer_.check(lit->scene);
    }

    Cost cost(const Observation& observation) const override {
        const auto lit = scene_of(observation);
        if (!lit || !lit->scene.device_in || observation.kind == PointKind::reference) return {};
        const auto lines = static_cast<double>(lit->scene.lines.size());
        return {time_a_line * lines,
                DataSize::from_si(4 * (1 + 2 * lines) * static_cast<double>(optics_.design.input.pixels.size()))};
    }

    void compute(Observation& observation) override {
        const auto lit = scene_of(observation);
        const Capture* capture = observation.capture(camera_);
        if (!lit || capture == nullptr) return;
        const calibration::Scene& scene = lit->scene;
        if (scene.device_in && observation.kind == PointKind::reference) return;
        const bool checks_drift = scene.device_in && observation.kind == PointKind::calibration;
        if (scene.device_in && !checks_drift)
            observation.put(result_column("direction"), scene.backward ? "backward" : "forward");
        calibration::Comparison comparison = checks_drift
                                                 ? comparer_.drift(scene, capture->frames, capture->dark)
                                                 : comparer_.compare(scene, capture->frames, capture->dark, {});
        for (auto& [name, score] : comparison.scores)
            observation.put(column_for(std::move(name), score_columns()), score);
        for (const auto& [name, image] : comparison.images) {
            if (name == "object" && !checks_drift &&
                std::ranges::min(image.values()) == std::ranges::max(image.values()))
                observation.add_fault("no PCC with the object: it is uniform");
        }
        observation.point.images = std::move(comparison.images);
    }

private:
    std::string camera_;
    calibration::Optics optics_;
    calibration::Comparer comparer_;
};

class Efficiency final : public Analysis {
public:
    explicit Efficiency(bool has_references) : has_references_(has_references) {}

    std::vector<std::string> inputs() const override { return {"signal"}; }
    std::vector<store::Column> outputs() const override { return {result_column("efficiency_capture")}; }
    bool is_sequential() const override { return true; }

    void recall(store::Reader& reader, store::RunId run) override {
        for (const auto& [point, cell] : reader.cells(run, "reference", Role::about)) {
            const Json stored = Json::parse(std::get<std::string>(cell));
            references_[stored.at("lighting")] = stored.at("signals").get<calibration::Signals>();
        }
    }

    void compute(Observation& observation) override {
        const auto lit = imaged_scene(observation);
        if (!lit) return;
        const std::vector<std::string> suffixes = calibration::score_suffixes(lit->scene);
        calibration::Signals signals;
        for (const std::string& suffix : suffixes) {
            if (const auto signal = observation.number("signal" + suffix)) signals.push_back(*signal);
        }
        if (signals.size() < suffixes.size()) signals.clear();
        if (!lit->scene.device_in) return remember(observation, lit->lighting, std::move(signals));
        if (signals.empty()) return;

        const auto reference = references_.find(lit->lighting);
        if (reference == references_.end()) {
            if (!has_references_ && references_.empty()) return;
            return observation.add_fault(
                "no efficiency: no reference, lit alike with the device out, came before it. Put 'out' first.");
        }
        if (reference->second.size() != signals.size())
            return observation.add_fault("no efficiency: its reference, with the device out, has a fault");
        for (std::size_t line = 0; line < signals.size(); ++line)
            observation.put(result_column("efficiency_capture" + suffixes[line]),
                            signals[line] / reference->second[line]);
    }

private:
    void remember(Observation& observation, const std::string& lighting, calibration::Signals signals) {
        observation.put({.name = "reference", .role = Role::about, .derived = true},
                        Json{{"lighting", lighting}, {"signals", signals}}.dump());
        if (references_.size() >= most_references) references_.clear();
        references_[lighting] = std::move(signals);
    }

    bool has_references_;
    std::map<std::string, calibration::Signals> references_;  ///< By lighting. Empty for one that has a fault.
};

}  // namespace

std::string to_text(const LitScene& lit) {
    Json lines = Json::array();
    for (const SpectralLine& line : lit.scene.lines) lines.push_back({line.wavelength.si(), line.amplitude.si()});
    Json json{{"object", lit.scene.object},
              {"lines", lines},
              {"backward", lit.scene.backward},
              {"device_in", lit.scene.device_in},
              {"lighting", lit.lighting}};
    if (lit.scene.distance) json["distance"] = lit.scene.distance->si();
    if (!lit.scene.moves.empty()) json["moves"] = lit.scene.moves;
    return dumped(json);
}

LitScene parse_scene(const std::string& text) {
    const Json json = Json::parse(text);
    LitScene lit{{.object = json.at("object"), .backward = json.at("backward"), .device_in = json.at("device_in")},
                 json.at("lighting")};
    for (const Json& line : json.at("lines"))
        lit.scene.lines.push_back({Length::from_si(line.at(0)), Fraction::from_si(line.at(1))});
    if (json.contains("distance")) lit.scene.distance = Length::from_si(json.at("distance"));
    if (json.contains("moves")) json.at("moves").get_to(lit.scene.moves);
    return lit;
}

const std::vector<store::Column>& score_columns() {
    static const std::vector<store::Column> columns = [] {
        std::vector<store::Column> all;
        for (const char* name : {"signal", "clipped", "field_in_frame", "pcc_capture_twin_sensor", "pcc_capture_others",
                                 "efficiency_capture", "efficiency_twin", "leak_mean", "leak_magnitude", "drift_pcc"})
            all.push_back(result_column(name));
        for (const std::string score : {"pcc_", "nmse_", "psnr_"}) {
            for (const char* pair : {"capture_object", "twin_object", "capture_twin"})
                all.push_back(result_column(score + pair));
        }
        for (const char* name : {"shift_x", "shift_y", "drift", "drift_x", "drift_y"})
            all.push_back(result_column(name, Dimension::length));
        return all;
    }();
    return columns;
}

std::shared_ptr<Analysis> make_comparison(std::string camera, calibration::Optics optics, calibration::Records records,
                                          twin::Twin& twin) {
    return std::make_shared<Comparison>(std::move(camera), std::move(optics), std::move(records), twin);
}

std::shared_ptr<Analysis> make_efficiency(bool has_references) { return std::make_shared<Efficiency>(has_references); }

}  // namespace lightbench::daemon

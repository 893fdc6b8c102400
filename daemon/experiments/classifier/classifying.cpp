#include "daemon/experiments/classifier/classifying.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/json.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/exchange/stored_run.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon {
namespace {

using Json = nlohmann::json;
using Role = Parameter::Role;

constexpr Duration time_of_the_twin = 15_ms;

const std::vector<store::Column>& class_columns() {
    static const std::vector<store::Column> columns = [] {
        std::vector<store::Column> all;
        for (const char* name : {"label", "signal", "clipped", "energy_agreement", "pcc_capture_twin"})
            all.push_back(result_column(name));
        for (const std::string prefix : {"", "twin_"}) {
            for (const char* name : {"predicted", "margin", "energy", "transmission", "loss", "isolation"})
                all.push_back(result_column(prefix + name));
        }
        return all;
    }();
    return columns;
}

/// The column "sample" has all but the input, which is the point's image "object".
void put_sample(Observation& observation, calibration::Sample sample) {
    observation.put({"sample", store::Role::about}, dumped(Json{{"label", sample.label.value_or(-1)},
                                                                {"task", sample.task},
                                                                {"wavelength", sample.wavelength.si()},
                                                                {"bandwidth", sample.bandwidth.si()},
                                                                {"power", sample.source_power.si()},
                                                                {"twin", sample.with_twin},
                                                                {"readings", sample.readings},
                                                                {"moves", sample.moves}}));
    observation.point.images.emplace_back("object", std::move(sample.input));
}

std::optional<calibration::Sample> sample_of(const Observation& observation) {
    const std::string* text = observation.text("sample", store::Role::about);
    if (text == nullptr) return std::nullopt;
    const Json json = Json::parse(*text);
    const int label = json.at("label");
    return calibration::Sample{observation.point.images.at(0).second,
                               label < 0 ? std::nullopt : std::optional(label),
                               json.at("task"),
                               Length::from_si(json.at("wavelength")),
                               Length::from_si(json.at("bandwidth")),
                               Power::from_si(json.at("power")),
                               json.at("twin"),
                               json.at("readings"),
                               json.value("moves", std::map<std::string, double>())};
}

class Classification final : public Analysis {
public:
    Classification(std::shared_ptr<const calibration::Classifier> classifier, std::string camera,
                   bool needs_calibrations)
        : classifier_(std::move(classifier)), camera_(std::move(camera)), needs_calibrations_(needs_calibrations) {}

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override { return class_columns(); }

    std::vector<calibration::Subject> calibrations_for(const Observation& observation) const override {
        const auto sample = needs_calibrations_ ? sample_of(observation) : std::nullopt;
        return sample ? classifier_->needed_for(*sample) : std::vector<calibration::Subject>();
    }

    void check(const Observation& observation) const override {
        if (const auto sample = sample_of(observation)) classifier_->check(*sample);
    }

    Cost cost(const Observation& observation) const override {
        const auto sample = sample_of(observation);
        return {sample && sample->with_twin ? time_of_the_twin : 0_s};
    }

    void compute(Observation& observation) override {
        const auto sample = sample_of(observation);
        if (!sample) return;
        if (const auto label = classifier_->label_of(*sample))
            observation.put(result_column("label"), static_cast<double>(*label));
        const Capture none;
        const Capture* capture = observation.capture(camera_);
        if (capture == nullptr && sample->readings.empty())
            throw Error(Cause::instrument, "a port has no reading, so there is no answer");
        const Capture& seen = capture != nullptr ? *capture : none;
        calibration::Classified classified = classifier_->classify(*sample, seen.frames, seen.dark);
        for (auto& [name, value] : calibration::results_of(classified))
            observation.put(column_for(std::move(name), class_columns()), value);
        observation.put({.name = "classes", .role = store::Role::about, .derived = true},
                        fmt::format("{}", fmt::join(classified.classes, ",")));
        std::ranges::move(classified.images, std::back_inserter(observation.point.images));
    }

private:
    std::shared_ptr<const calibration::Classifier> classifier_;
    std::string camera_;
    bool needs_calibrations_;
};

}  // namespace

Classifying::Classifying(Plan& plan, const yaml::Node& file, const Detector& detector)
    : plan_(plan), detector_(detector) {
    const yaml::Node node = file["classify"];
    place = node.place();
    if (file.get("compare", false))
        node.fail("a plan either compares or classifies", "Remove 'compare': classifying runs the twin too");
    if (node.is_map()) {
        node.allow_keys({"twin", "calibrated"});
        with_twin_ = node.get("twin", true);
        calibrated_ = node.get("calibrated", true);
    }
    plan.measure(detector);
    plan.has_dark_calibration = calibrated_;
    plan.set_by_default(plan.bench.catalog.find(detector.instrument, Role::exposure), "auto");
    const auto matters = [](const Parameter& parameter) {
        return parameter.role == Role::picture || parameter.role == Role::wavelength || parameter.name == "task";
    };
    variety = {matters, 1'000'000, "the plan classifies over a million different inputs"};
}

std::optional<bool> Classifying::uses(const calibration::Subject& subject) const {
    return calibrated_ || calibration::is_of_camera(subject);
}

Analyses Classifying::start(const RunStart& run) {
    return {make_classification(make_classifier(run), detector_.format ? detector_.name() : "", calibrated_)};
}

std::vector<std::string> Classifying::warnings() const {
    if (calibrated_) return {};
    return {"the plan classifies without calibration, as if the bench were as drawn"};
}

std::string Classifying::task_in(const Settings& settings) const {
    const Parameter* task = plan_.bench.catalog.find("task");
    if (task == nullptr) return {};
    const auto* choice = std::get_if<std::string>(find_value(settings, task));
    if (choice == nullptr) throw Error(Cause::bad_input, "classifying needs task", "Set it or sweep it");
    return *choice;
}

void Classifying::describe(const Step& step, Observation& observation) const {
    if (step.kind != PointKind::measure) return;
    const auto is_picture = [](const Assignment& setting) { return std::holds_alternative<Picture>(setting.value); };
    if (std::ranges::count_if(step.settings, is_picture) != 1) {
        throw Error(Cause::bad_input, "classifying needs a picture on one projector",
                    "Sweep its 'pattern' over a data set, or set it");
    }
    const auto& picture = std::get<Picture>(std::ranges::find_if(step.settings, is_picture)->value);
    calibration::Sample sample{
        .input = Image(picture.pattern->shape()), .label = picture.label, .with_twin = with_twin_};
    std::ranges::copy(picture.pattern->values(), sample.input.data());
    add_light(step.settings, sample);
    sample.task = task_in(step.settings);
    for (const Visit& visit : step.visits) {
        if (const auto power = observation.number(detector_.name() + "@" + visit.name))
            sample.readings.push_back(*power);
    }
    if (sample.readings.size() < step.visits.size()) sample.readings.clear();
    put_sample(observation, std::move(sample));
}

std::shared_ptr<Analysis> make_classification(std::shared_ptr<const calibration::Classifier> classifier,
                                              std::string camera, bool needs_calibrations) {
    return std::make_shared<Classification>(std::move(classifier), std::move(camera), needs_calibrations);
}

bool is_class_result(const std::string& name) {
    // These only ever come with a class after them.
    if (name.ends_with("energy") || name.ends_with("transmission")) return false;
    return name == "classes" || std::ranges::count(class_columns(), name, &store::Column::name) > 0;
}

std::optional<twin::Design> prepare_reclassifying(exchange::Reprocessing& reprocessing) {
    exchange::DerivedRun& derived = reprocessing.derived;
    if (!reprocessing.same_calibration) exchange::take_newest(reprocessing.reader, derived.run, derived.records);
    reprocessing.input_images = {"object"};
    if (reprocessing.design) {
        twin::Design design = twin::load_design(*reprocessing.design);
        exchange::keep_design(derived, *reprocessing.design, design);
        return design;
    }
    if (!derived.run.bench.contains(exchange::other_design)) return std::nullopt;
    twin::Design design = twin::load_design(reprocessing.files.open(derived.run.bench.at(exchange::other_design)));
    if (relief_model_in(derived.run.bench) == twin::ReliefOptics::thin) design.relief_model = twin::ReliefOptics::thin;
    return design;
}

}  // namespace lightbench::daemon

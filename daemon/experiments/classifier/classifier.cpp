// The free-space classifier: each class has a region on the optics' camera.
#include <algorithm>

#include "common/text.hpp"
#include "daemon/experiments/classifier/class_report.hpp"
#include "daemon/experiments/classifier/classifying.hpp"
#include "daemon/experiments/classifier/region_classifier.hpp"
#include "daemon/experiments/optics/optics.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon {
namespace {

class RegionClassifying final : public Classifying {
public:
    RegionClassifying(const OpticsExperiment& optics, Plan& plan, const yaml::Node& file)
        : Classifying(plan, file, plan.bench.detector(*optics.path.camera)), optics_(optics) {
        optics.place_tied_axes(plan);
    }

    std::vector<std::string> warnings() const override {
        std::vector<std::string> warnings = Classifying::warnings();
        std::ranges::move(warnings_of_unlit_gates(plan()), std::back_inserter(warnings));
        return warnings;
    }

protected:
    std::shared_ptr<const calibration::Classifier> make_classifier(const RunStart& run) override {
        return calibration::make_region_classifier(optics_.hold_calibrated(plan(), run), plan().records, run.twin);
    }

    void add_light(const Settings& settings, calibration::Sample& sample) const override {
        const OpticalPath& path = optics_.path;
        sample.moves = path.moves(settings);
        sample.bandwidth = path.optics.bandwidth;
        sample.wavelength = path.fixed_wavelength;
        if (path.wavelength == nullptr) return;
        const auto* line = std::get_if<double>(find_value(settings, path.wavelength));
        if (line == nullptr)
            throw Error(Cause::bad_input, "classifying needs one " + path.wavelength->name, "Set it or sweep it");
        sample.wavelength = Length::from_si(*line);
    }

private:
    const OpticsExperiment& optics_;
};

class Classifier final : public Experiment {
public:
    explicit Classifier(const Bench& bench) : optics_(optics_of(bench)) {}

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override {
        return asks_for(file.find("classify")) ? std::make_shared<RegionClassifying>(optics_, plan, file) : nullptr;
    }

    bool reserves(const std::string& name) const override { return is_class_result(name); }

private:
    const OpticsExperiment& optics_;
};

bool reprocess(exchange::Reprocessing& reprocessing) {
    if (!reprocessing.has("sample")) return false;
    exchange::DerivedRun& derived = reprocessing.derived;
    const yaml::Node bench = reprocessing.bench();
    calibration::Optics optics = under(relief_model_in(derived.run.bench), optics_of_bench(bench));
    std::string camera;
    for (const auto& [name, format] : derived.cameras) {
        if (lowered(name) == lowered(bench["optics"]["camera"].text()))
            std::tie(camera, optics.sensor) = std::pair(name, format);
    }
    if (const auto design = prepare_reclassifying(reprocessing)) {
        if (design->regions.empty())
            throw Error(Cause::bad_input, "the design has no regions", "Give it 'regions', with one for each class");
        for (calibration::TaskOptics& task : optics.tasks) task.design = *design;
    }
    derived.analyses.push_back(make_classification(
        calibration::make_region_classifier(std::move(optics), derived.records, reprocessing.twin), camera, false));
    return true;
}

}  // namespace

ExperimentKind classifier_kind() {
    return {.section = "optics",
            .make = make_experiment<Classifier>,
            .plan_keys = {"classify"},
            .reprocess = reprocess,
            .report = report::report_classified};
}

}  // namespace lightbench::daemon

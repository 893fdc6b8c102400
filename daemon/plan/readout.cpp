#include "daemon/plan/readout.hpp"

#include "calibration/region_classifier.hpp"
#include "common/text.hpp"
#include "daemon/bench/optics_file.hpp"
#include "daemon/plan/port_readout.hpp"

namespace lightbench::daemon {
namespace {

class CameraReadout final : public Readout {
public:
    explicit CameraReadout(const OpticalPath& path) : path_(path) {}

    Instrument& detector() const override { return *path_.camera; }

    void light(const Settings& settings, calibration::Sample& sample) const override {
        sample.bandwidth = path_.optics.bandwidth;
        sample.wavelength = path_.fixed_wavelength;
        if (path_.wavelength == nullptr) return;
        const auto* line = std::get_if<double>(find_value(settings, path_.wavelength));
        if (line == nullptr)
            throw Error(Cause::bad_input, "classifying needs one " + path_.wavelength->name, "Set it or sweep it");
        sample.wavelength = Length::from_si(*line);
    }

private:
    const OpticalPath& path_;
};

}  // namespace

const std::string& task_chosen(const Settings& settings, const Parameter& task) {
    const auto* choice = std::get_if<std::string>(find_value(settings, &task));
    if (choice == nullptr) throw Error(Cause::bad_input, "classifying needs task", "Set it or sweep it");
    return *choice;
}

std::shared_ptr<const Readout> readout_of(const Bench& bench) {
    if (bench.chip) return make_port_readout(*bench.chip);
    return std::make_shared<CameraReadout>(bench.optical_path());
}

std::shared_ptr<const calibration::Classifier> classifier_of(const ClassifierSource& source,
                                                             const calibration::Records& records, twin::Twin& twin) {
    if (source.bench.find("chip")) return classifier_of_ports(source, records, twin);
    calibration::Optics optics = under(source.relief_model, optics_of_bench(source.bench));
    for (const auto& [name, format] : source.cameras) {
        if (lowered(name) == lowered(source.bench["optics"]["camera"].text())) optics.sensor = format;
    }
    if (source.design) {
        if (source.design->regions.empty())
            throw Error(Cause::bad_input, "the design has no regions", "Give it 'regions', with one for each class");
        for (calibration::TaskOptics& task : optics.tasks) task.design = *source.design;
    }
    return calibration::make_region_classifier(std::move(optics), records, twin);
}

}  // namespace lightbench::daemon

#include "daemon/experiments/chip/port_classifier.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/metrics.hpp"

namespace lightbench::calibration {
namespace {

/// Light this near to a port's wavelength is meant for it.
constexpr Length channel_reach = 1_nm;
/// Of the reference's power. A chip that passes less is dark, or the fibre has lost it.
constexpr double least_transmission = 1e-6;

/// The ports that light of this wavelength is meant for, by label.
std::vector<int> ports_for(const Structure& structure, const Sample& sample) {
    std::vector<int> ports;
    for (int index = 0; index < std::ssize(structure.ports); ++index) {
        const auto& own = structure.ports[index].wavelength;
        if (!own || abs(*own - sample.wavelength) + sample.bandwidth / 2 <= channel_reach) ports.push_back(index);
    }
    return ports;
}

/// `shares` are of the launched power. A share that noise has taken to zero or below has no value in dB.
void add_decibels(Classified& classified, const std::string& prefix, std::vector<double> shares,
                  std::optional<int> right) {
    const auto add = [&](const std::string& name, double ratio) {
        if (ratio > 0 && std::isfinite(ratio)) classified.scores.emplace_back(prefix + name, decibels(ratio));
    };
    for (std::size_t port = 0; port < shares.size(); ++port)
        add("transmission@" + classified.classes[port], shares[port]);
    if (!right) return;
    const double wanted = std::exchange(shares[*right], 0);
    add("loss", 1 / wanted);
    add("isolation", wanted / std::ranges::max(shares));
}

class PortClassifier final : public Classifier {
public:
    PortClassifier(std::map<std::string, Structure> tasks, Records records, const twin::Twin& twin)
        : tasks_(std::move(tasks)), records_(std::move(records)), twin_(twin) {}

    std::vector<Subject> needed_for(const Sample& sample) const override {
        return {{reference_kind, ""}, {couplers_kind, sample.task}, {ports_kind, sample.task}};
    }

    void check(const Sample& sample) const override {
        const Structure& structure = structure_of(sample);
        const auto& ports = structure.ports;
        const auto classes = std::ranges::count(ports, ports[0].wavelength, &Port::wavelength);
        check_sample(sample, structure.design.input.pixels, classes);
        if (const Record* reference = find(records_, {reference_kind, ""}))
            reference_power(*reference, {sample.wavelength, sample.bandwidth}, sample.source_power);
    }

    std::optional<int> label_of(const Sample& sample) const override {
        const std::vector<int> ports = ports_for(structure_of(sample), sample);
        if (ports.size() == 1) return ports[0];
        return sample.label && *sample.label < std::ssize(ports) ? std::optional(ports[*sample.label]) : std::nullopt;
    }

    Classified classify(const Sample& sample, std::span<const Frame>, std::span<const Frame>) const override {
        const Structure& structure = structure_of(sample);
        const Record* reference = find(records_, {reference_kind, ""});
        const Record* responses = find(records_, {ports_kind, sample.task});
        const twin::Light light{sample.wavelength, sample.bandwidth};
        const double lit = sum_of(sample.input.values());
        if (!(lit > 0)) throw Error(Cause::out_of_range, "the picture lights no coupler", "Leave it out");

        Classified classified;
        for (std::size_t index = 0; index < structure.ports.size(); ++index) {
            const std::string& name = structure.ports[index].name;
            classified.classes.push_back(name);
            classified.energies.push_back(
                (sample.readings.at(index) - (reference != nullptr ? reference->values.at("background") : 0)) /
                (responses != nullptr ? responses->values.at(name + ".response") : 1));
        }
        if (reference != nullptr && responses != nullptr) {
            std::vector<double> shares = classified.energies;
            for (double& share : shares) share /= lit * reference_power(*reference, light, sample.source_power).si();
            if (std::ranges::max(shares) < least_transmission ||
                std::ranges::max(classified.energies) < std::abs(reference->values.at("background")))
                throw Error(Cause::out_of_range, "no light reaches any port",
                            "Check the source, and calibrate the ports again");
            add_decibels(classified, "", std::move(shares), label_of(sample));
        }
        if (sample.with_twin) {
            const Image powers = twin_.simulate(structure.design, sample.input, light);
            for (const float power : powers.values()) classified.twin.push_back(power / lit);
            add_decibels(classified, "twin_", classified.twin, label_of(sample));
        }
        return classified;
    }

private:
    const Structure& structure_of(const Sample& sample) const {
        const auto found = tasks_.find(sample.task);
        if (found == tasks_.end())
            throw Error(Cause::bad_input, "the design does not have the ports of the task '" + sample.task + "'",
                        "Name one that does");
        return found->second;
    }

    std::map<std::string, Structure> tasks_;
    Records records_;
    const twin::Twin& twin_;
};

}  // namespace

std::shared_ptr<const Classifier> make_port_classifier(std::map<std::string, Structure> tasks, Records records,
                                                       const twin::Twin& twin) {
    return std::make_shared<PortClassifier>(std::move(tasks), std::move(records), twin);
}

}  // namespace lightbench::calibration

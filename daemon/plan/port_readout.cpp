#include "daemon/plan/port_readout.hpp"

#include "calibration/chip/port_classifier.hpp"
#include "daemon/bench/chip_setup.hpp"

namespace lightbench::daemon {
namespace {

bool is_on(const Settings& settings, const Parameter* gate) {
    const Value* value = find_value(settings, gate);
    return value != nullptr && *value == on;
}

class PortReadout final : public Readout {
public:
    explicit PortReadout(const ChipSetup& setup) : setup_(setup) {}

    Instrument& detector() const override { return *setup_.fibre.meter->instrument; }

    void light(const Settings& settings, calibration::Sample& sample) const override {
        const bool pulsed = is_on(settings, setup_.pulses);
        if (pulsed == is_on(settings, setup_.emission)) {
            throw Error(
                Cause::bad_input, "classifying needs one light on",
                "Turn on " + setup_.emission->name + (setup_.pulses != nullptr ? " or " + setup_.pulses->name : ""));
        }
        if (pulsed) {
            sample.wavelength = setup_.chip.pulses.value().wavelength;
            sample.bandwidth = setup_.chip.pulses.value().bandwidth;
            return;
        }
        const auto* line = std::get_if<double>(find_value(settings, setup_.wavelength));
        if (line == nullptr)
            throw Error(Cause::bad_input, "classifying needs one " + setup_.wavelength->name, "Set it or sweep it");
        sample.wavelength = Length::from_si(*line);
        sample.source_power = Power::from_si(std::get<double>(*find_value(settings, setup_.power)));
    }

    void align(Settings& settings, const calibration::Records& records) const override {
        const auto by_default = [&](const Parameter* parameter, double value) {
            if (parameter != nullptr && find_value(settings, parameter) == nullptr)
                settings.push_back({parameter, value});
        };
        by_default(setup_.power, setup_.chip.laser_power.si());
        if (is_on(settings, setup_.pulses))
            by_default(setup_.meter_wavelength, setup_.chip.pulses.value().wavelength.si());
        const auto* couplers = calibration::find(records, {calibration::couplers_kind, task_in(settings)});
        if (couplers == nullptr) return;
        assign(settings, {setup_.stage[0], couplers->values.at("x")});
        assign(settings, {setup_.stage[1], couplers->values.at("y")});
    }

    std::vector<Visit> visits(const Settings& settings, const calibration::Records& records) const override {
        const auto& [x, y] = setup_.fibre.axes;
        if (find_value(settings, x) != nullptr || find_value(settings, y) != nullptr)
            throw Error(Cause::bad_input, "classifying moves the fibre itself", "Leave its axes out of the plan");
        const auto* found = calibration::find(records, {calibration::ports_kind, task_in(settings)});
        std::vector<Visit> visits;
        for (const calibration::Port& port : setup_.chip.tasks.at(task_in(settings)).ports) {
            visits.push_back({port.name,
                              {{x, found != nullptr ? found->values.at(port.name + ".x") : port.at[0].si()},
                               {y, found != nullptr ? found->values.at(port.name + ".y") : port.at[1].si()}}});
        }
        return visits;
    }

private:
    const std::string& task_in(const Settings& settings) const { return task_chosen(settings, *setup_.task); }

    const ChipSetup& setup_;
};

}  // namespace

std::shared_ptr<const Readout> make_port_readout(const ChipSetup& setup) {
    return std::make_shared<PortReadout>(setup);
}

std::shared_ptr<const calibration::Classifier> classifier_of_ports(const ClassifierSource& source,
                                                                   const calibration::Records& records,
                                                                   const twin::Twin& twin) {
    auto structures = structures_in(source.bench);
    if (source.design) {
        const twin::Design& other = *source.design;
        const auto differs = [&](const auto& entry) {
            const twin::Design& own = entry.second.design;
            return !other.slab || other.input.pixels != own.input.pixels || other.output.pixels != own.output.pixels;
        };
        std::erase_if(structures, differs);
        for (auto& [task, structure] : structures) structure.design = other;
        if (structures.empty())
            throw Error(Cause::bad_input, "the design is not a slab with the couplers and ports of any task",
                        "Name one that is");
    }
    return calibration::make_port_classifier(std::move(structures), records, twin);
}

}  // namespace lightbench::daemon

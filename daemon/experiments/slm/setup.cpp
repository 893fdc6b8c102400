#include "daemon/experiments/slm/setup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "drivers/grey_projector.hpp"

namespace lightbench::daemon::slm {
namespace {

using Role = Parameter::Role;

class ShownPattern final : public Detector {
public:
    explicit ShownPattern(Instrument& modulator, const Layout& layout)
        : modulator_(dynamic_cast<const drivers::GreyProjector&>(*modulator.parts().projector)) {
        instrument = &modulator;
        // With 16 bits, the highest level does not count as clipping.
        format = {.shape = layout.pixels, .bits = 16, .pitch = layout.pitch};
    }

    Task<> take(Acquisition, Reading& reading) const override {
        const auto shown = modulator_.shown();
        if (!shown) throw Error(Cause::link_lost, instrument->name() + " has lost its pattern", "Check its link");
        const auto levels = std::make_shared<RawImage>(shown->shape());
        std::ranges::copy(shown->values(), levels->data());
        reading.frames = {{levels}};
        co_return;
    }

    Cost cost(int, const std::vector<Value>&) const override {
        return {.size = DataSize::from_si(static_cast<double>(format.value().shape.size()))};
    }

private:
    const drivers::GreyProjector& modulator_;
};

const Instrument& named(const yaml::Node& name, const Bench& bench) {
    return name.blame([&]() -> const Instrument& { return bench.instrument(name.text()); });
}

Length positive_length(const yaml::Node& node) {
    if (node.as<Length>() <= Length()) node.fail("this length is not positive", "Give more than zero");
    return node.as<Length>();
}

}  // namespace

Setup::Setup(const Bench& bench) {
    const yaml::Node section = bench.file.root["slm"].allow_keys(
        {"modulator", "pitch", "two_pi", "wavelength", "focal_length", "camera", "set"});
    const Instrument& modulator = named(section["modulator"], bench);
    const int levels = drivers::levels_of(modulator.parts());
    if (levels < 16) {
        section["modulator"].fail(modulator.name() + " is not a phase modulator",
                                  "Name a projector that declares 16 levels or more");
    }
    const Instrument& sensor = named(section["camera"], bench);
    const SensorFormat format = sensor.parts().camera != nullptr ? sensor.parts().camera->format() : SensorFormat();
    if (format.mosaic != Mosaic::mono || format.floats || format.pitch <= Length() || &sensor == &modulator) {
        section["camera"].fail(sensor.name() + " cannot measure speckle",
                               "Name a monochrome camera with raw frames and a known pitch");
    }
    pattern = bench.catalog.find(&modulator, Role::picture);
    camera = &bench.detector(sensor);
    exposure = bench.catalog.find(&sensor, Role::exposure);
    layout = {.pixels = modulator.parts().projector->shape(),
              .pitch = positive_length(section["pitch"]),
              .levels = levels,
              .two_pi = section["two_pi"].as<double>(),
              .wavelength = positive_length(section["wavelength"]),
              .focal_length = positive_length(section["focal_length"]),
              .sensor = format};
    if (const double waves = levels / std::abs(layout.two_pi); std::isnan(waves) || waves < 0.7 || waves > 4) {
        section["two_pi"].fail(fmt::format("the modulator's levels would span {:.2f} waves", waves),
                               "It needs 0.7 to 4. Give the number of levels in one wave");
    }
    if (const auto set = section.find("set")) {
        settings = bench.catalog.parse_settings(*set);
        set->blame([&] { require_own_wavelength(bench.catalog.expanded(settings)); });
    }
}

void Setup::keep_patterns(Plan& plan) const {
    plan.measure(*plan.own_detectors.emplace_back(std::make_unique<ShownPattern>(*pattern->instrument, layout)));
}

void Setup::require_own_wavelength(const Settings& given) const {
    for (const auto& [parameter, value] : given) {
        const auto* line = std::get_if<double>(&value);
        if (parameter->role != Role::wavelength ||
            (line != nullptr && std::abs(*line / layout.wavelength.si() - 1) < 1e-4))
            continue;
        throw Error(Cause::calibration,
                    fmt::format("the modulator is calibrated at {}, and {} is {}", to_string(layout.wavelength),
                                parameter->name, parameter->format(value)),
                    "Use that line, or change the bench file's 'slm.wavelength' and calibrate again");
    }
}

calibration::Conditions Setup::conditions() const {
    return {{"slm.serial", pattern->instrument->identity().serial},
            {"slm.camera", describe(layout.sensor)},
            {"slm.camera.serial", camera->instrument->identity().serial}};
}

}  // namespace lightbench::daemon::slm

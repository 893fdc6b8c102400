#include "daemon/experiments/chip/chip_rig.hpp"

#include <algorithm>

namespace lightbench::daemon {

const Picture& ChipShotRig::picture_of(const std::optional<Image>& pattern) {
    if (picture_.pattern && pattern == shown_) return picture_;
    shown_ = pattern;
    if (!pattern) {
        const Shape mirrors = setup_.pattern->instrument->parts().projector->shape();
        return picture_ = {"every mirror", std::make_shared<drivers::Pattern>(mirrors, 1)};
    }
    std::string name = "couplers ";
    for (const float pixel : pattern->values()) name += pixel > 0 ? '1' : '0';
    return picture_ = setup_.pattern->picture(name, *pattern);
}

Settings ChipShotRig::settings_for(const calibration::ChipShot& shot) {
    const bool pulsed = shot.light.bandwidth > Length();
    Settings settings = setup_.fibre.settings;
    assign(settings, {setup_.pattern, picture_of(shot.pattern)});
    for (std::size_t axis = 0; axis < shot.stage.size(); ++axis) {
        assign(settings, {setup_.stage.at(axis), shot.stage.at(axis).si()});
        assign(settings, {setup_.fibre.axes.at(axis), shot.fibre.at(axis).si()});
    }
    assign(settings, {setup_.power, setup_.chip.laser_power.si()});
    assign(settings, {setup_.emission, pulsed ? off : on});
    if (!pulsed) assign(settings, {setup_.wavelength, shot.light.wavelength.si()});
    if (setup_.pulses != nullptr) assign(settings, {setup_.pulses, pulsed ? on : off});
    if (setup_.meter_wavelength != nullptr) assign(settings, {setup_.meter_wavelength, shot.light.wavelength.si()});
    return settings;
}

Power ChipShotRig::read(const calibration::ChipShot& shot) {
    Step step = rig_.step_with(settings_for(shot));
    step.detects = false;
    return Power::from_si(rig_.read(std::move(step), *setup_.fibre.meter));
}

Frame ChipShotRig::look(const calibration::ChipShot& shot, std::optional<Duration> exposure) {
    Settings settings = settings_for(shot);
    assign(settings, {rig_.plan().bench.catalog.find(setup_.camera, Parameter::Role::exposure),
                      exposure ? Value(exposure->si()) : "auto"});
    return rig_.capture(rig_.step_with(settings), *setup_.camera).at(0);
}

}  // namespace lightbench::daemon

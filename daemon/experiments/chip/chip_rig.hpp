#pragma once

#include "daemon/engine/rig.hpp"
#include "daemon/experiments/chip/chip_setup.hpp"

namespace lightbench::daemon {

/// A bench with a chip, as its calibration sees it. Each shot is a stored point.
class ChipShotRig final : public calibration::ChipRig {
public:
    ChipShotRig(ProcedureRig& rig, const ChipSetup& setup) : rig_(rig), setup_(setup) {}

    Power read(const calibration::ChipShot& shot) override;
    Frame look(const calibration::ChipShot& shot, std::optional<Duration> exposure) override;

private:
    Settings settings_for(const calibration::ChipShot& shot);
    const Picture& picture_of(const std::optional<Image>& pattern);

    ProcedureRig& rig_;
    const ChipSetup& setup_;
    // A picture that is made afresh would be uploaded afresh.
    std::optional<Image> shown_;
    Picture picture_;
};

}  // namespace lightbench::daemon

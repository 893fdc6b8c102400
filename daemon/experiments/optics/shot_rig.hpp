#pragma once

#include "calibration/procedure.hpp"
#include "daemon/engine/rig.hpp"
#include "daemon/experiments/optics/optical_path.hpp"

namespace lightbench::daemon {

/// Turns the shots of the optics' procedures into steps. The records made so far correct them.
class ShotRig final : public calibration::Rig {
public:
    /// It gives this `region` of the camera's frames.
    ShotRig(ProcedureRig& rig, const OpticalPath& path, const SensorFormat& region)
        : rig_(rig), path_(path), region_(region), catalog_(rig.plan().bench.catalog) {}

    std::vector<Frame> measure(const calibration::Shot& shot) override;
    double read(const calibration::Shot& shot, const std::string& parameter) override;
    void rest(const std::string& instruction) override;
    std::optional<std::string> obstacle(const calibration::Shot& shot) override;
    void check_running() override { rig_.check_running(); }

private:
    Step step_for(const calibration::Shot& shot) const;

    ProcedureRig& rig_;
    const OpticalPath& path_;
    SensorFormat region_;
    const Catalog& catalog_;
};

}  // namespace lightbench::daemon

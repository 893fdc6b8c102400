#pragma once

#include "daemon/bench/chip_setup.hpp"
#include "daemon/engine/rig.hpp"

namespace lightbench::daemon {

/// A bench with a chip, as its calibration sees it. Each shot is a stored point.
class FeedChipRig final : public calibration::ChipRig {
public:
    FeedChipRig(FeedRig& feed, const Bench& bench) : feed_(feed), catalog_(bench.catalog), setup_(*bench.chip) {}

    Power read(const calibration::ChipShot& shot) override;
    Frame look(const calibration::ChipShot& shot, std::optional<Duration> exposure) override;

private:
    Settings settings_for(const calibration::ChipShot& shot);
    const Picture& picture_of(const std::optional<Image>& pattern);

    FeedRig& feed_;
    const Catalog& catalog_;
    const ChipSetup& setup_;
    // A picture that is made afresh would be uploaded afresh.
    std::optional<Image> shown_;
    Picture picture_;
};

}  // namespace lightbench::daemon

#pragma once

#include <deque>

#include "daemon/engine/recorder.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {

/// Reading every setting back at every point would slow a fast sweep. So points wait here until the settings that they
/// did not read have been confirmed, and are taken again if that fails: no point is stored with a value that had
/// changed.
class HeldPoints {
public:
    /// `found` has each parameter's latest read-back, by index, and is kept up to date.
    HeldPoints(Recorder& recorder, std::vector<Value>& found) : recorder_(recorder), found_(found) {}

    /// The next point relies on this setting without having read it back.
    void assume(const Assignment& setting);
    /// Goes straight on to the store if nothing is assumed.
    void add(const Step& step, Observation observation);

    bool empty() const { return points_.empty(); }
    /// Whether the points have waited long enough, or take much memory.
    bool is_due() const;
    /// Whether `next` would change a setting before it has been confirmed, or call the operator.
    bool would_be_disturbed_by(const Settings& next, const std::vector<Value>& applied) const;

    /// Reads back what was assumed, and passes the points to the recorder. If it fails, their steps join `to_retake`.
    Task<> confirm();
    /// After another failure: passes the points on if they can still be confirmed. Never fails at an instrument.
    Task<> salvage();

    /// Oldest first.
    std::deque<Step> to_retake;

private:
    void drop();

    Recorder& recorder_;
    std::vector<Value>& found_;
    Settings assumed_;
    std::vector<std::pair<Step, Observation>> points_;
    std::size_t bytes_ = 0;
    Duration due_;
};

}  // namespace lightbench::daemon

#pragma once

#include "calibration/dark_levels.hpp"
#include "daemon/engine/held_points.hpp"
#include "daemon/engine/slow_log.hpp"
#include "daemon/plan/pacer.hpp"

namespace lightbench::daemon {

/// Takes a point or a burst: moves, settles, exposes, reads back, and passes the points to the recorder. It remembers
/// what it has set.
class PointTaker {
public:
    /// Returns once the operator has confirmed the instruction.
    using Ask = std::function<Task<>(std::string instruction)>;

    PointTaker(Bench& bench, const Plan& plan, Recorder& recorder, const SlowLog& slow_log, Ask ask);

    /// Takes a lone step, or those that `extend_burst` has put together. Their points may stay among the `held` ones.
    /// If it fails, `steps` is left with those that are still to be taken.
    Task<> take(Burst& steps, int retries);
    /// Puts the bench as the step has it, and takes no point. Returns the read-backs.
    Task<Settings> go_to(Step step);
    /// Takes again the points that could not be confirmed.
    Task<> retake(int retries);
    HeldPoints& held() { return held_; }
    /// The next point sets everything again, and first restores `baseline` where the step leaves it open.
    void start_afresh(Settings baseline);

private:
    struct Positions {
        std::optional<std::size_t> asked;
        std::optional<std::size_t> result;
    };
    /// One detector in this run.
    struct Channel {
        const Detector* detector = nullptr;
        Reading reading;
        std::optional<std::size_t> column;
        std::vector<store::Cell> visited;     ///< The value at each of the step's visits.
        Duration dark_exposure;               ///< Of the latest dark point.
        calibration::DarkLevels dark_levels;  ///< Since then.
        std::optional<Duration> dark_asked;   ///< The last exposure that has one, before the camera rounded it.
    };

    Task<> take_step(const Step& step, int retries);
    Task<> take_each(Burst& steps, int retries);
    Task<> take_burst(Burst& steps, int retries);
    Task<> pass_on(Burst& steps, std::vector<TimedPoint> points, int retries, Duration began);
    bool needs_preparing(const Step& step) const;
    Task<> prepare(const Step& step);
    Task<> restore(const Step& step);
    Task<> consult_operator(const Step& step);
    Task<> move(const Settings& settings, Direct direct = {});
    Task<> wait_until_stable(std::vector<const StableWait*> due);
    Task<> make_visits(Channel& channel, const Step& step);
    Task<> read(const Parameter& parameter, const Step& step);
    void note_absences(const Step& step);
    void refuse_long_gaps();
    bool was_written(const Parameter& parameter) const;
    Task<> confirm_settings(const Step& step, Duration exposure_began);
    bool lacks_dark_level(const std::vector<TimedPoint>& points) const;
    Task<> measure_dark_level(Channel& channel, Step step);
    Task<> measure_dark_levels(const Step& step);
    Task<> measure_dark_levels_before(Burst burst);
    Observation observation_of(const Step& step, int retries, store::Timestamp time);
    void put_result(Observation& observation, const Parameter& parameter);
    void put_reading(Observation& observation, Channel& channel, const Step& step);

    Bench& bench_;
    const Plan& plan_;
    store::Columns& run_columns_;
    Ask ask_;
    const SlowLog& slow_log_;
    DueWaits due_;

    // By parameter index.
    std::vector<Value> applied_;
    std::vector<Value> found_;
    std::vector<Positions> columns_;

    std::size_t time_column_;
    std::size_t step_column_;
    std::vector<Channel> channels_;
    Settings to_restore_;
    std::vector<const Parameter*> changed_;
    HeldPoints held_;
    std::map<std::string, Error> absent_;  ///< The readings that this point lacks, and why.
    std::map<std::string, int> gaps_;      ///< For how many points in a row each has been absent.
};

}  // namespace lightbench::daemon

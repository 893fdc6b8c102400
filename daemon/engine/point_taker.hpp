#pragma once

#include "daemon/engine/held_points.hpp"
#include "daemon/engine/order.hpp"

namespace lightbench::daemon {

/// Takes one point: moves, settles, exposes, reads back, and hands it on. It remembers what it has set.
class PointTaker {
public:
    /// Returns once the operator has confirmed the instruction.
    using Ask = std::function<Task<>(std::string instruction)>;

    PointTaker(Bench& bench, const Order& order, store::RunWriter& writer, Analyst& analyst, Recorder& recorder,
               Ask ask);

    /// The point may stay among the `held` ones.
    Task<> take(const Step& step, int retries);
    /// Takes again the points that could not be confirmed.
    Task<> retake(int retries);
    HeldPoints& held() { return held_; }
    /// The next point sets everything again, and first restores `baseline` where the step leaves it open.
    void start_afresh(Settings baseline);

private:
    struct Columns {
        std::optional<std::size_t> asked;
        std::optional<std::size_t> result;
    };
    struct Reading {
        Instrument* detector = nullptr;
        std::vector<Frame> frames;
        Duration exposure_guess;
        double mean = 0;
        double error = 0;
        const Parameter* power = nullptr;
        std::vector<double> visited;          ///< The mean at each of the step's visits.
        Duration dark_exposure;               ///< Of the latest dark point.
        calibration::DarkLevels dark_levels;  ///< Since then.
    };

    Task<> restore(const Step& step);
    Task<> consult_operator(const Step& step);
    Task<> move(const Settings& settings);
    Task<> detect(Reading& reading, const Step& step);
    Task<> make_visits(Reading& reading, const Step& step);
    Task<> read(const Parameter& parameter, const Step& step);
    void note_absent(const Parameter& parameter, const drivers::NoReading& why, const Step& step);
    void refuse_long_gaps();
    bool was_written(const Parameter& parameter) const;
    Task<> measure_dark_levels(const Step& step);
    void hand_on(const Step& step, int retries, store::Timestamp time);
    void put_result(store::Point& point, const Parameter& parameter, const Value& value);
    bool is_visited(const Reading& reading, const Step& step) const;
    View view_of(const Step& step) const;

    Bench& bench_;
    const Plan& plan_;
    store::RunWriter& writer_;
    Ask ask_;

    // By parameter index.
    std::vector<Value> applied_;
    std::vector<Value> found_;
    std::vector<Columns> columns_;

    std::size_t time_column_;
    std::size_t step_column_;
    std::vector<Reading> readings_;
    Settings to_restore_;
    std::vector<const Parameter*> changed_;
    HeldPoints held_;
    std::map<const Parameter*, Error> absent_;  ///< The readings that this point lacks, and why.
    std::map<const Parameter*, int> gaps_;      ///< For how many points in a row each has been absent.
};

}  // namespace lightbench::daemon

#pragma once

#include "daemon/engine/order.hpp"

namespace lightbench::daemon {

/// Takes one point: moves, settles, exposes, reads back, and hands it on. It remembers what it has set.
class PointTaker {
public:
    /// Returns once the operator has confirmed the instruction.
    using Ask = std::function<Task<>(std::string instruction)>;

    PointTaker(Bench& bench, const Order& order, store::RunWriter& writer, Analyst& analyst, Recorder& recorder,
               Ask ask);

    Task<> take(const Step& step, int retries);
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
        std::vector<double> visited;  ///< The mean at each of the step's visits.
    };

    Task<> restore(const Step& step);
    Task<> consult_operator(const Step& step);
    Task<> move(const Settings& settings);
    Task<> detect(Reading& reading, const Step& step);
    Task<> make_visits(Reading& reading, const Step& step);
    Task<> read_back(const Parameter& parameter, bool was_set);
    void hand_on(const Step& step, int retries, store::Timestamp time);
    void put_result(store::Point& point, const Parameter& parameter, const Value& value);
    bool is_visited(const Reading& reading, const Step& step) const;
    View view_of(const Step& step) const;

    Bench& bench_;
    const Plan& plan_;
    store::RunWriter& writer_;
    Analyst& analyst_;
    Recorder& recorder_;
    Ask ask_;

    // By parameter index.
    std::vector<Value> applied_;
    std::vector<Value> found_;
    std::vector<Duration> found_at_;
    std::vector<Columns> columns_;

    std::size_t time_column_;
    std::size_t step_column_;
    std::vector<Reading> readings_;
    Settings to_restore_;
    std::vector<const Parameter*> changed_;
};

}  // namespace lightbench::daemon

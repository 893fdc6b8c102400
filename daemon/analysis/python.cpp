// `contrast: {python: NAME, unit: "%"}`: a function that a client serves.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/analysis/expression.hpp"
#include "daemon/analysis/region.hpp"
#include "daemon/analysis/served_functions.hpp"

namespace lightbench::daemon {
namespace {

using Clock = std::chrono::steady_clock;

/// Once a run is stopped, the points that it has taken get this long, all together.
constexpr Duration time_after_stop = 300_ms;

Clock::time_point after(Duration time) {
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(time.si()));
}

/// The Python package serves a plan's own function as NAME#TAG, so that two scripts cannot mix theirs up. When that
/// script has gone, a run that is resumed or reprocessed takes the function that is served as NAME.
std::string name_to_call(const std::string& name) {
    return FunctionServer::serving(name) ? name : name.substr(0, name.find('#'));
}

class ServedFunction : public Analysis {
public:
    ServedFunction(const std::string& name, const yaml::Node& spec, const RunLayout& layout)
        : name_(name),
          place_(spec.place()),
          function_(name_to_call(spec["python"].text())),
          timeout_(spec.get("timeout", 10_s)) {
        if (timeout_ <= 0_s || timeout_ > 50_s)
            spec["timeout"].fail("the bench cannot wait this long for a function",
                                 "Give a time above 0 and up to 50 s");
        for (const store::Column& column : layout.columns) inputs_.push_back(column.name);
        for (const auto& [camera, format] : layout.cameras) inputs_.push_back(camera);
        std::shared_ptr<const ArrayAxis> axis;
        if (const auto along = spec.find("along")) {
            axis = layout.result(along->text(), *along).axis;
            if (!axis) along->fail(fmt::format("{} has no axis", along->text()), "Name a spectrum or a trace");
        }
        if (const auto units = spec.find("units")) {
            if (spec.find("unit") || units->entries().empty())
                units->fail("a function gives one value, or several by name",
                            "Give 'unit', or 'units' with their names");
            for (const auto& [part, unit] : units->entries()) declare(part, unit, axis);
        } else {
            declare({}, spec.find("unit"), axis);
        }
    }

    std::vector<std::string> inputs() const override { return inputs_; }
    std::vector<store::Column> outputs() const override {
        std::vector<store::Column> columns;
        columns.reserve(outputs_.size());
        for (const Output& output : outputs_) columns.push_back(output.column);
        return columns;
    }
    bool is_sequential() const override { return true; }
    void recall(store::Reader& reader, store::RunId run) override { next_point_ = reader.run(run).points; }
    Cost cost(const Observation& /*observation*/) const override { return {.time = 1_ms}; }

    void check(const Observation& /*observation*/) const override {
        was_served_ = was_served_ || FunctionServer::serving(function_) != nullptr;
        if (was_served_) return;
        throw Error(
            Cause::not_found, fmt::format("no client serves the function '{}'", function_),
            fmt::format("Start 'python -m lightbench.functions FILE.py', or call bench.serve({}=...)", function_),
            place_);
    }

    void compute(Observation& observation) override {
        const std::int64_t point = next_point_++;
        if (observation.kind == PointKind::dark || observation.kind == PointKind::calibration) return;
        try {
            put(call(point, observation), observation);
        } catch (const Error& error) {
            observation.add_fault(fmt::format("no {}: {}", name_, error.problem()));
        }
    }

private:
    struct Output {
        std::string part;
        Unit unit;
        store::Column column;
    };

    void declare(const std::string& part, const std::optional<yaml::Node>& unit,
                 std::shared_ptr<const ArrayAxis> axis) {
        if (!std::ranges::all_of(part, is_name_letter))
            unit->fail(fmt::format("'{}' cannot name a value", part), "Use letters, digits and _");
        Output& output = outputs_.emplace_back(Output{.part = part});
        if (unit && !unit->is_null() && !unit->text().empty())
            output.unit = unit->blame([&] { return Unit::named(unit->text()); });
        output.column = result_column(part.empty() ? name_ : name_ + "." + part, output.unit.dimension);
        output.column.axis = std::move(axis);
    }

    FunctionAnswer call(std::int64_t point, const Observation& observation) {
        const std::shared_ptr<FunctionServer> server = FunctionServer::serving(function_);
        if (!server) throw Error(Cause::link_lost, "no client serves its function any more");
        if (server != last_server_.lock()) misses_ = 0;
        last_server_ = server;
        if (misses_ > 1 && Clock::now() < next_try_)
            throw Error(Cause::timeout, "its function was not called, since it has stopped answering in time");

        std::optional<FunctionAnswer> answer;
        if (!last_moment_ || Clock::now() < *last_moment_) {
            FunctionCall request{.function = function_, .point = point, .values = observation.values()};
            for (Capture capture : observation.captures) {
                if (matching_darks(capture).empty()) capture.dark.clear();
                request.captures.push_back(std::move(capture));
            }
            const std::int64_t id = server->begin(std::move(request));
            answer = server->await(id, after(timeout_), observation.stopped);
            if (observation.stopped.stop_requested()) {
                last_moment_ = last_moment_.value_or(after(time_after_stop));
                if (!answer) answer = server->await(id, *last_moment_);
            }
            if (!answer) server->abandon(id);
        }
        if (answer) {
            misses_ = 0;
            return *std::move(answer);
        }
        if (last_moment_) throw Error(Cause::cancelled, "the run was stopped before its function answered");
        // One point may be to blame, so the next is tried. After that, the pauses between tries double.
        next_try_ = after(timeout_ * std::exp2(std::min(++misses_, 10)));
        throw Error(Cause::timeout, "its function did not answer within " + to_string(timeout_));
    }

    void put(const FunctionAnswer& answer, Observation& observation) const {
        if (!answer.error.empty()) throw Error(Cause::bad_input, answer.error.substr(0, 1000));
        for (const auto& entry : answer.values) {
            if (std::ranges::count(outputs_, entry.first, &Output::part) > 0) continue;
            throw Error(
                Cause::bad_input,
                entry.first.empty()
                    ? "its function returned one value, and 'units' asks for them by name"
                    : fmt::format("its function returned '{:.64}', which is not among its 'units'", entry.first));
        }
        for (const Output& output : outputs_) {
            try {
                observation.put(output.column, cell_for(output, answer));
            } catch (const Error& error) {
                observation.add_fault(fmt::format("no {}: {}", output.column.name, error.problem()));
            }
        }
    }

    static store::Cell cell_for(const Output& output, const FunctionAnswer& answer) {
        const auto nonsense = [](const std::string& what) {
            return Error(Cause::bad_input, "its function returned " + what);
        };
        const auto found = answer.values.find(output.part);
        if (found == answer.values.end()) throw nonsense("nothing for it");
        auto [numbers, symbol] = found->second;
        const Unit unit = symbol.empty() ? output.unit : Unit::named(symbol);
        if (unit.dimension.half_powers != output.unit.dimension.half_powers) {
            throw nonsense(
                fmt::format("{}, and the plan declares {}", noun_for(unit.dimension), noun_for(output.unit.dimension)));
        }
        const std::size_t size = output.column.axis ? output.column.axis->values.size() : 1;
        if (numbers.size() != size) throw nonsense(fmt::format("{} numbers in place of {}", numbers.size(), size));
        for (double& number : numbers) {
            number = unit.to_si(number);
            if (!std::isfinite(number)) number = NAN;
        }
        if (std::ranges::all_of(numbers, [](double number) { return std::isnan(number); }))
            throw nonsense("no finite number");
        if (!output.column.axis) return numbers.front();
        return std::make_shared<const std::vector<double>>(std::move(numbers));
    }

    std::string name_;
    Place place_;
    std::string function_;
    Duration timeout_;
    std::vector<std::string> inputs_;
    std::vector<Output> outputs_;
    mutable std::atomic<bool> was_served_ = false;  ///< A client that goes later gives faults, and refuses no point.

    std::int64_t next_point_ = 0;
    std::weak_ptr<FunctionServer> last_server_;
    int misses_ = 0;  ///< The calls in a row that it has not answered in time.
    Clock::time_point next_try_;
    std::optional<Clock::time_point> last_moment_;  ///< Set once the run is stopped.
};

}  // namespace

std::shared_ptr<Analysis> make_python(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    spec.allow_keys({"python", "unit", "units", "along", "timeout"});
    return std::make_shared<ServedFunction>(name, spec, layout);
}

}  // namespace lightbench::daemon

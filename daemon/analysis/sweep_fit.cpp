#include "daemon/analysis/sweep_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace lightbench::daemon {
namespace {

using store::Role;
using Sample = FitModel::Sample;

/// Past this many samples, a running fit is made again only once they have grown by a hundredth.
constexpr std::size_t most_samples_for_every_point = 500;
constexpr double most_held_values = 1e8;

std::vector<std::string> candidates_for_against(const RunLayout& layout, std::optional<Dimension> wanted) {
    std::vector<std::string> names;
    for (const store::Column& column : layout.columns) {
        const auto sweeps_it = [&](const store::SweepAxis& axis) {
            return axis.size > 1 && std::ranges::count(axis.names, column.name) > 0;
        };
        if (column.role == Role::asked && column.dimension == wanted.value_or(column.dimension) &&
            (layout.axes.empty() || std::ranges::any_of(layout.axes, sweeps_it)))
            names.push_back(column.name);
    }
    return names;
}

/// The entries of the sweep that set `name`, or what it is computed from.
std::set<std::size_t> entries_behind(const std::string& name, const RunLayout& layout) {
    std::set<std::size_t> entries;
    for (std::size_t entry = 0; entry < layout.axes.size(); ++entry) {
        if (std::ranges::count(layout.axes[entry].names, name) > 0) entries.insert(entry);
    }
    if (const auto sources = layout.sources.find(name); sources != layout.sources.end()) {
        for (const std::string& source : sources->second) entries.merge(entries_behind(source, layout));
    }
    return entries;
}

std::size_t entry_along(const std::string& against, const RunLayout& layout) {
    std::set<std::size_t> entries = entries_behind(against, layout);
    if (entries.empty() && layout.find(against, Role::asked) == nullptr) {
        // A reading, such as a thermometer's, may follow any entry.
        for (std::size_t entry = 0; entry < layout.axes.size(); ++entry) {
            if (layout.axes[entry].size > 1) entries.insert(entry);
        }
    }
    if (entries.size() == 1) return *entries.begin();
    throw Error(Cause::bad_input, against + " does not belong to one entry of the sweep",
                "Fit against a parameter that is swept");
}

class SweepFit final : public Analysis {
public:
    SweepFit(std::string name, FitSubject subject, FitModel model)
        : name_(std::move(name)), subject_(std::move(subject)), model_(std::move(model)) {
        for (const auto& [figure, dimension] : model_.figures) {
            for (const char* suffix : {"", "_error"}) {
                outputs_.push_back(result_column(fmt::format("{}.{}{}", name_, figure, suffix), dimension));
                if (subject_.against) outputs_.back().axis = subject_.signal.column().axis;
            }
        }
    }

    std::vector<std::string> inputs() const override {
        if (!subject_.against) return {subject_.signal.column().name};
        return {subject_.signal.column().name, subject_.against->name};
    }
    std::vector<store::Column> outputs() const override { return outputs_; }
    bool is_sequential() const override { return true; }
    bool is_per_pass() const override { return subject_.against.has_value(); }

    Cost cost(const Observation& /*observation*/) const override {
        const auto& axis = subject_.signal.column().axis;
        return {axis ? 3_us * static_cast<double>(axis->values.size()) : 0_s, {}};
    }

    void compute(Observation& observation) override {
        const auto pass = add(observation);
        if (pass && !(pass->xs.empty() && subject_.signal.is_per_pass())) conclude(*pass, observation);
    }

    void recall(store::Reader& reader, store::RunId run) override {
        const std::int64_t page = store::points_within(16 << 20, reader.columns(run), 1000);
        store::Columns columns;
        const std::int64_t points = reader.run(run).points;
        for (std::int64_t first = 0; first < points; first += page) {
            const store::Table table = reader.points(run, first, first + page, 1, store::Arrays::read);
            for (std::size_t row = 0; row < table.points.size(); ++row) add(Observation(columns, table, row));
        }
    }

private:
    struct Pass {
        std::int64_t points = 0;  ///< Those that gave no sample too.
        std::vector<double> xs;
        std::vector<double> ys;  ///< For each x, a number or an array.
        std::set<double> exposures;
        std::string loss;  ///< Why a point gave no sample.
    };

    /// Returns the pass that is to be fitted at this point, if any.
    std::optional<Pass> add(const Observation& observation) {
        if (observation.kind == PointKind::dark) subject_.signal.remember_dark(observation);
        if (observation.kind != PointKind::measure) return std::nullopt;
        const std::int64_t size = subject_.pass_size;
        const auto step = std::llround(observation.number("step", Role::about).value_or(0));
        const std::int64_t first_step = size == 0 ? 0 : step - step / subject_.stride % size * subject_.stride;
        Pass& pass = passes_[first_step];
        add_sample(observation, pass);
        if (!subject_.against || ++pass.points == size) return std::move(passes_.extract(first_step).mapped());
        const std::size_t samples = pass.xs.size();
        if (size != 0 || samples < std::max(next_running_fit_, model_.least_samples)) return std::nullopt;
        next_running_fit_ = samples + (samples < most_samples_for_every_point ? 1 : samples / 100);
        return pass;
    }

    void add_sample(const Observation& observation, Pass& pass) const {
        const Signal& signal = subject_.signal;
        if (subject_.against && observation.text(left_out_column.name, left_out_column.role) != nullptr) {
            pass.loss = "a point is rejected";
            return;
        }
        try {
            const Signal::Reading reading = signal.read(observation);
            const std::vector<double> values = signal.less_dark(reading);
            if (subject_.against) {
                const auto x = observation.number(subject_.against->name);
                if (!x) throw Error(Cause::instrument, subject_.against->name + " is absent, or is not a number");
                pass.xs.push_back(*x);
            } else {
                pass.xs = signal.column().axis->values;
            }
            pass.ys.insert(pass.ys.end(), values.begin(), values.end());
            if (signal.is_counts() && reading.exposure) pass.exposures.insert(*reading.exposure);
        } catch (const Error& error) {
            pass.loss = error.what();
        }
    }

    FitModel::Outcome fit(const Pass& pass, std::size_t element, std::size_t elements) const {
        if (pass.exposures.size() > 1) return {.gap = "its counts were taken at several exposures. Fit a rate."};
        std::vector<Sample> samples;
        samples.reserve(pass.xs.size());
        for (std::size_t index = 0; index < pass.xs.size(); ++index) {
            const double y = pass.ys[index * elements + element];
            const double x = pass.xs[index];
            if (std::isfinite(y) && x >= model_.lowest_x && x <= model_.highest_x) samples.push_back({x, y});
        }
        if (samples.size() < model_.least_samples) {
            return {.gap = fmt::format("it has {} values to fit, and needs {}{}{}", samples.size(),
                                       model_.least_samples, pass.loss.empty() ? "" : ", because ", pass.loss)};
        }
        std::ranges::stable_sort(samples, {}, &Sample::x);
        return model_.fit(samples);
    }

    void conclude(const Pass& pass, Observation& observation) const {
        const auto& axis = outputs_.front().axis;
        const std::size_t elements = axis ? axis->values.size() : 1;
        std::vector<std::vector<double>> values(outputs_.size(), std::vector<double>(elements, NAN));
        std::string gap;
        std::size_t gaps = 0;
        for (std::size_t element = 0; element < elements; ++element) {
            const FitModel::Outcome outcome = fit(pass, element, elements);
            for (std::size_t index = 0; index < outcome.figures.size(); ++index) {
                const auto& figure = outcome.figures[index];
                if (!figure) continue;
                values[2 * index][element] = figure->value;
                values[2 * index + 1][element] = figure->error;
            }
            if (outcome.gap.empty() || gaps++ > 0) continue;
            gap = fmt::format("{}{}: {}", outcome.figures.empty() ? "no " : "", name_, outcome.gap);
            if (axis) gap = fmt::format("{}, {}", format_si(axis->values[element], axis->dimension), gap);
        }
        for (std::size_t index = 0; index < outputs_.size(); ++index) {
            if (std::ranges::all_of(values[index], [](double value) { return std::isnan(value); })) continue;
            observation.put(outputs_[index],
                            axis ? store::Cell(std::make_shared<std::vector<double>>(std::move(values[index])))
                                 : store::Cell(values[index][0]));
        }
        if (gaps > 0)
            observation.add_fault(axis ? fmt::format("at {} of {} places, such as {}", gaps, elements, gap) : gap);
    }

    std::string name_;
    FitSubject subject_;
    FitModel model_;
    std::vector<store::Column> outputs_;
    std::map<std::int64_t, Pass> passes_;  ///< Those under way, by the flat index of their first point.
    std::size_t next_running_fit_ = 0;
};

}  // namespace

FitSubject::FitSubject(const yaml::Node& spec, const std::string& key, const RunLayout& layout,
                       std::optional<Dimension> wanted)
    : signal(spec[key], layout) {
    const auto& array = signal.column().axis;
    const auto given = spec.find("against");
    if (!given && !wanted && array) return;
    const std::vector<std::string> candidates = candidates_for_against(layout, wanted);
    if (!given && candidates.size() != 1) {
        spec.fail(fmt::format("'{}' needs 'against'", key),
                  candidates.empty() ? "Sweep " + (wanted ? noun_for(*wanted) : "a parameter")
                                     : fmt::format("Name one of {}", fmt::join(candidates, ", ")));
    }
    const yaml::Node& place = given ? *given : spec;
    const std::string name = given ? given->text() : candidates.front();
    against = layout.result(name, place);
    against->name = name;
    if (against->axis) place.fail(name + " is an array", "Fit against a parameter that is swept");
    if (wanted && against->dimension != *wanted)
        place.fail(fmt::format("{} is {}, but {} is needed", name, noun_for(against->dimension), noun_for(*wanted)),
                   "");
    if (layout.axes.empty()) return;
    const std::size_t along = place.blame([&] { return entry_along(name, layout); });
    pass_size = layout.axes[along].size;
    for (std::size_t inner = along + 1; inner < layout.axes.size(); ++inner) stride *= layout.axes[inner].size;
}

std::shared_ptr<Analysis> make_fit(const std::string& name, FitSubject subject, FitModel model) {
    if (subject.pass_size != 0 && std::cmp_less(subject.pass_size, model.least_samples)) {
        throw Error(Cause::bad_input,
                    fmt::format("{} needs {} values of {}, and the sweep has {}", name, model.least_samples,
                                subject.against->name, subject.pass_size),
                    "Add points");
    }
    const auto& array = subject.signal.column().axis;
    const double held = static_cast<double>(subject.pass_size * subject.stride) *
                        (array ? static_cast<double>(array->values.size()) : 1);
    if (held > most_held_values) {
        throw Error(Cause::too_large, fmt::format("{} would hold {:.3g} values until its passes end", name, held),
                    fmt::format("Sweep {} innermost, or take fewer points", subject.against->name));
    }
    return std::make_shared<SweepFit>(name, std::move(subject), std::move(model));
}

}  // namespace lightbench::daemon

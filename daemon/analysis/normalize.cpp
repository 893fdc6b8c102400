// `T: {normalize: spec.counts}`: a reading or a spectrum over its reference, each less its dark.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/analysis/signal.hpp"

namespace lightbench::daemon {
namespace {

using store::Role;

/// A reference has to stand this many times its noise above the dark.
constexpr double least_signal_to_noise = 5;
constexpr std::size_t most_remembered_bytes = 256 << 20;

/// The noise of each of an array's values, from how far they lie off the line between their neighbours.
double roughness(const std::vector<double>& values) {
    std::vector<double> bends;
    for (std::size_t index = 2; index < values.size(); ++index) {
        const double bend = std::abs(values[index] - 2 * values[index - 1] + values[index - 2]);
        if (!std::isnan(bend)) bends.push_back(bend);
    }
    if (bends.size() < 30) return 0;
    const auto middle = bends.begin() + std::ssize(bends) / 2;
    std::ranges::nth_element(bends, middle);
    constexpr double median_of_unit_noise = 0.6745;
    return *middle / median_of_unit_noise / std::sqrt(6.0);
}

/// How far a reference has to be from its dark to be told from it.
double least_reference(const Signal::Reading& reference, const std::vector<double>& less_dark,
                       const Signal::Dark* dark) {
    if (less_dark.size() > 1) {
        // Light makes the one too rough, and the pixels' fixed offsets the other.
        const double lit = roughness(less_dark);
        return least_signal_to_noise *
               (dark == nullptr ? lit : std::min(lit, std::sqrt(2) * roughness(dark->latest.values)));
    }
    if (dark == nullptr) return least_signal_to_noise * reference.error.value_or(0);
    if (dark->changes >= 4) return least_signal_to_noise * std::sqrt(dark->squared_changes / dark->changes);
    if (reference.error && dark->latest.error)
        return least_signal_to_noise * std::hypot(*reference.error, *dark->latest.error);
    // With no measure of the noise, all of the dark reading may be noise.
    return 2 * std::abs(dark->latest.values[0]);
}

class Normalize final : public Analysis {
public:
    Normalize(const std::string& name, const yaml::Node& spec, const RunLayout& layout)
        : signal_(spec.allow_keys({"normalize", "ignore"})["normalize"], layout),
          output_(result_column(name)),
          is_of_frames_(layout.cameras.contains(signal_.detector())) {
        const store::Column& input = signal_.column();
        output_.axis = input.axis;
        if (!layout.has_references)
            spec.fail(name + " needs reference points", "Add 'reference: {every: ..., set: {...}}' to the plan");
        // Without the dark itself, a blocked reference could not be told from a dim one.
        if (layout.has_darks && input.derived && !is_of_frames_) {
            spec.fail(fmt::format("{} is computed from other results, so its dark cannot be subtracted", input.name),
                      "Normalize each reading, and compute from those");
        }
        for (const std::string& changed : layout.set_by_references) require_darks_at(changed, spec, layout);
        std::vector<std::string> may_differ = layout.set_by_references;
        if (const auto ignored = spec.find("ignore")) {
            for (const yaml::Node& item : ignored->one_or_more())
                may_differ.push_back(layout.result(item.text(), item).name);
        }
        conditions_ = Conditions(
            layout, [this, may_differ](const store::Column& column) { return must_match(column, may_differ); });
    }

    std::vector<std::string> inputs() const override { return {signal_.column().name}; }
    std::vector<store::Column> outputs() const override { return {output_}; }
    bool is_sequential() const override { return true; }

    void compute(Observation& observation) override {
        if (observation.kind == PointKind::dark) remember_dark(observation);
        if (observation.kind == PointKind::reference) remember_reference(observation);
        if (observation.kind != PointKind::measure) return;
        try {
            divide(observation);
        } catch (const Error& error) {
            observation.add_fault(error.about("no " + output_.name).what());
        }
    }

    void recall(store::Reader& reader, store::RunId run) override {
        store::Columns columns;
        for (const auto& [point, kind] : reader.cells(run, "kind", Role::about)) {
            Observation stored(columns, reader.points(run, point, point + 1, 1, store::Arrays::read), 0);
            compute(stored);
        }
    }

private:
    struct Reference {
        Signal::Reading reading;
        bool is_dark_frame = false;
    };

    /// Dark points have the settings of the sweep, and not those of the reference.
    void require_darks_at(const std::string& changed, const yaml::Node& spec, const RunLayout& layout) const {
        const auto sweeps_it = [&](const store::SweepAxis& axis) { return std::ranges::count(axis.names, changed); };
        if (layout.axes.empty() || std::ranges::any_of(layout.axes, sweeps_it)) return;
        if (!signal_.has_dark_for_each(changed)) return;
        spec.fail(fmt::format("the reference has its own {}, at which no dark point is taken", changed),
                  "Take that out of the reference's 'set'");
    }

    bool must_match(const store::Column& column, const std::vector<std::string>& may_differ) const {
        const std::string& detector = signal_.detector();
        if (column.name.ends_with(".exposure")) {
            // An automatic exposure is known only from its read-back. Counts are scaled by it, and rates do not care.
            const Dimension dimension = signal_.column().dimension;
            const bool is_rate = dimension == Dimension::count_rate || dimension == Dimension::frequency;
            return column.role == Role::result && !signal_.is_counts() && !is_rate &&
                   (detector.empty() || column.name == detector + ".exposure");
        }
        // A scan moves the sample under one reference.
        const auto is_axis = [&](const char* name) { return column.name.ends_with(name); };
        const bool is_stage = column.dimension == Dimension::length &&
                              std::ranges::any_of(std::array{".position", ".x", ".y", ".z"}, is_axis);
        return column.role == Role::asked && !is_stage && std::ranges::count(may_differ, column.name) == 0;
    }

    /// The camera's mean and peak.
    std::pair<double, double> levels_in(const Observation& observation) const {
        const auto level = [&](const char* name) {
            return observation.number(signal_.detector() + name).value_or(NAN);
        };
        return {level(".mean"), level(".peak")};
    }

    void remember_dark(const Observation& observation) {
        signal_.remember_dark(observation);
        if (is_of_frames_) dark_levels_ = levels_in(observation);
    }

    void remember_reference(const Observation& observation) {
        Reference reference{signal_.read(observation)};
        if (is_of_frames_ && dark_levels_) {
            // What is computed from frames has no measure of its noise, so a broad beam or a spot has to show in them.
            const auto [mean, peak] = levels_in(observation);
            const auto rate = observation.number(signal_.detector() + ".rate");
            const double above_dark =
                rate ? *rate * reference.reading.exposure.value_or(0) : mean - dark_levels_->first;
            reference.is_dark_frame = above_dark < 1 && peak - mean < 2 * (dark_levels_->second - dark_levels_->first);
        }
        if (references_.size() * (1024 + sizeof(double) * reference.reading.values.size()) > most_remembered_bytes)
            references_.clear();
        latest_conditions_ = conditions_.of(observation);
        references_[latest_conditions_] = std::move(reference);
    }

    const Reference& reference_for(const Observation& observation) const {
        if (references_.empty()) throw Error(Cause::bad_input, "no reference point came before it");
        const Conditions::Values conditions = conditions_.of(observation);
        const auto found = references_.find(conditions);
        if (found != references_.end()) return found->second;
        throw Error(Cause::bad_input,
                    "its reference was taken at another " + Conditions::differences(conditions, latest_conditions_),
                    "Take references more often, or name under 'ignore' what cannot change them");
    }

    /// NaN where it cannot be told from the dark.
    std::vector<double> divisors_of(const Reference& reference) const {
        try {
            std::vector<double> values = signal_.less_dark(reference.reading);
            const double least =
                is_of_frames_ ? 0 : least_reference(reference.reading, values, signal_.dark_for(reference.reading));
            for (double& value : values) {
                if (reference.is_dark_frame || std::abs(value) <= least) value = NAN;
            }
            return values;
        } catch (const Error& error) {
            throw error.about("at its reference");
        }
    }

    void divide(Observation& observation) const {
        const Signal::Reading reading = signal_.read(observation);
        std::vector<double> values = signal_.less_dark(reading);
        const Reference& reference = reference_for(observation);
        const std::vector<double> divisors = divisors_of(reference);
        const double scale = signal_.is_counts() && reading.exposure != reference.reading.exposure
                                 ? reference.reading.exposure.value_or(NAN) / reading.exposure.value_or(NAN)
                                 : 1;
        if (!std::isfinite(scale)) throw Error(Cause::instrument, "its exposure or its reference's is not known");
        std::size_t absent = 0;
        for (std::size_t index = 0; index < values.size(); ++index) {
            values[index] *= scale / divisors[index];
            absent += std::isnan(values[index]) ? 1 : 0;
        }
        if (std::ranges::all_of(divisors, [](double divisor) { return std::isnan(divisor); })) {
            throw Error(Cause::instrument, "its reference cannot be told from the dark",
                        "Give the reference more light, or use 'average' so that its noise is known");
        }
        if (!output_.axis) return observation.put(output_, values[0]);
        if (absent > 0) {
            observation.add_fault(
                fmt::format("{} lacks {} of its {} values: there the reference cannot be told from the dark, or a "
                            "reading is absent",
                            output_.name, absent, values.size()));
        }
        observation.put(output_, std::make_shared<const std::vector<double>>(std::move(values)));
    }

    Signal signal_;
    store::Column output_;
    bool is_of_frames_;
    std::optional<std::pair<double, double>> dark_levels_;
    Conditions conditions_;
    std::map<Conditions::Values, Reference> references_;  ///< The latest under each set of conditions.
    Conditions::Values latest_conditions_;
};

}  // namespace

std::shared_ptr<Analysis> make_normalize(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    return std::make_shared<Normalize>(name, spec, layout);
}

}  // namespace lightbench::daemon

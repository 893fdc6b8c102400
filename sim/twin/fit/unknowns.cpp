#include "sim/twin/fit/unknowns.hpp"

#include <algorithm>

namespace lightbench::twin {

Unknowns::Unknowns(const Design& design, std::span<const Capture> captures, Errors start,
                   const std::function<bool(const ErrorTerm&)>& is_free)
    : start_(std::move(start)) {
    for (const Mounting mounting : {Mounting::forward, Mounting::backward, Mounting::turned}) {
        if (std::ranges::count(captures, mounting, &Capture::mounting) == 0) continue;
        for (ErrorTerm& term : error_terms(design, mounting)) {
            if (is_free(term) && !index_of(term.name)) terms_.push_back(std::move(term));
        }
    }
    Design sensed = design;
    sensed.output = captures.front().sensor.value_or(design.output);
    lowest_.setConstant(count(), -HUGE_VAL);
    for (int index = 0; index < count(); ++index) {
        const ErrorTerm& term = terms_[index];
        const ErrorKind& kind = about(term.kind);
        units_.push_back(kind.usual_size(sensed, term.index));
        drawn_.push_back(kind.amount != nullptr ? kind.amount(sensed) : 0);
        // No etch has sharp edges, and the search cannot afford to vary them.
        const bool needs_guess = term.kind == ErrorTerm::Kind::rounding && drawn_[index] == 0;
        start_.emplace(term.name, needs_guess ? units_[index] / 2 : 0);
        if (kind.amount == nullptr) continue;
        const double amount = (drawn_[index] + start_[term.name]) / units_[index];
        lowest_[index] = is_squared(index) ? -amount * amount : -amount;
    }
}

std::optional<int> Unknowns::index_of(const std::string& name) const {
    const auto found = std::ranges::find(terms_, name, &ErrorTerm::name);
    return found == terms_.end() ? std::nullopt : std::optional<int>(found - terms_.begin());
}

double Unknowns::error_at(int index, double value) const {
    if (value <= lowest_[index]) return 0.0 - drawn_[index];
    if (is_squared(index)) return std::sqrt(value - lowest_[index]) * units_[index] - drawn_[index];
    return start_.at(terms_[index].name) + value * units_[index];
}

Errors Unknowns::errors_at(const Eigen::VectorXd& values) const {
    Errors errors = start_;
    for (int index = 0; index < count(); ++index) errors[terms_[index].name] = error_at(index, values[index]);
    return errors;
}

Eigen::VectorXd Unknowns::values_for(const Errors& errors) const {
    Eigen::VectorXd values = Eigen::VectorXd::Zero(count());
    for (const auto& [name, error] : errors) {
        const auto index = index_of(name);
        if (!index) continue;
        values[*index] = is_squared(*index) ? std::pow((drawn_[*index] + error) / units_[*index], 2) + lowest_[*index]
                                            : (error - start_.at(name)) / units_[*index];
    }
    return values;
}

}  // namespace lightbench::twin

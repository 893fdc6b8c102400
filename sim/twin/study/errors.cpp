#include "sim/twin/study/errors.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::twin {

std::string Parameter::name() const { return fmt::format(fmt::runtime(about(kind).name), index + 1); }
std::string Parameter::label() const { return fmt::format(fmt::runtime(about(kind).label), index + 1); }
Dimension Parameter::dimension() const { return about(kind).dimension; }
void Parameter::apply(Design& design, double change) const { about(kind).apply(design, index, change); }

std::vector<Parameter> parameters_of(const Design& design) {
    std::vector<Parameter> parameters;
    for (const ErrorKind& kind : error_kinds()) {
        for (const int index : kind.places(design)) {
            // A y follows its x.
            const Parameter parameter{kind.kind, index};
            const auto partner =
                std::ranges::find(parameters.rbegin(), parameters.rend(), parameter.label(), &Parameter::label);
            parameters.insert(partner == parameters.rend() ? parameters.end() : partner.base(), parameter);
        }
    }
    return parameters;
}

std::map<std::string, Dimension> range_keys() {
    std::map<std::string, Dimension> keys;
    for (const ErrorKind& kind : error_kinds()) keys.emplace(kind.range, kind.dimension);
    return keys;
}

std::vector<RangedParameter> parameters_of(const Design& design, const ErrorRanges& ranges) {
    std::vector<RangedParameter> parameters;
    for (const Parameter& parameter : parameters_of(design)) {
        const auto range = ranges.find(about(parameter.kind).range);
        if (range != ranges.end() && range->second != 0) parameters.push_back({parameter, std::abs(range->second)});
    }
    return parameters;
}

Draws::Draws(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq sequence{seed, seed >> 32, stream, stream >> 32};
    engine_.seed(sequence);
}

void roughen(Layer& layer, Angle range, Draws& draws) {
    Image phases = layer.relief.values();
    for (float& phase : phases.values()) phase += static_cast<float>(range.si() * draws.between(-1, 1));
    layer.relief = Relief(std::move(phases));
}

Design with_random_errors(Design design, const std::vector<RangedParameter>& parameters, Draws& draws) {
    for (const auto& [parameter, range] : parameters) {
        if (parameter.kind == Parameter::Kind::cell_phase) {
            roughen(design.layer(parameter.index), Angle::from_si(range), draws);
        } else {
            const auto amount = about(parameter.kind).amount;
            parameter.apply(design,
                            draws.between(amount != nullptr ? -std::min(range, amount(design)) : -range, range));
        }
    }
    return design;
}

}  // namespace lightbench::twin

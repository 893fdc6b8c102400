#pragma once

#include <deque>

#include "daemon/bench/parameter.hpp"

namespace lightbench::daemon {

/// Every parameter of a bench. It never changes once made, so any thread may read it.
class Catalog {
public:
    Catalog(const Instruments& instruments, const std::optional<yaml::Node>& selectors);
    Catalog(const Catalog&) = delete;
    Catalog& operator=(const Catalog&) = delete;

    const std::deque<Parameter>& all() const { return parameters_; }
    std::vector<std::string> names() const;
    const Parameter* find(std::string_view name) const;
    const Parameter* find(const Instrument* instrument, Parameter::Role role) const;
    /// Refuses an unknown name, with the nearest.
    const Parameter& at(std::string_view name) const;
    /// Likewise, placing the refusal at `node`.
    const Parameter& at(std::string_view name, const yaml::Node& node) const;

    /// These also refuse what is not such an axis.
    const Parameter& axis(std::string_view name, const yaml::Node& node) const;
    const Parameter& linear_axis(const yaml::Node& name) const;

    /// From a map of names to values.
    Settings parse_settings(const yaml::Node& node) const;

    /// Adds what the settings imply: those that a selector stands for, and the output of a filter that is tuned.
    /// Refuses two that set the same parameter.
    Settings expanded(Settings settings) const;

private:
    void add(Parameter parameter);
    Parameter parse_selector(const std::string& name, const yaml::Node& node) const;

    std::deque<Parameter> parameters_;
};

/// Refuses a device's or selector's name that could not be part of a parameter's name or a folder's.
void require_plain_name(const std::string& name, const yaml::Node& node);

}  // namespace lightbench::daemon

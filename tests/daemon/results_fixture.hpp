#pragma once

#include "daemon/analysis/results.hpp"
#include "tests/support.hpp"

namespace lightbench::daemon {

/// Gives a `results` map points of the test's own making.
class ResultsTest : public ::testing::Test {
protected:
    using Values = std::map<std::string, store::Cell>;

    void measures(const std::string& name, Dimension dimension, std::shared_ptr<const ArrayAxis> axis = {}) {
        layout.columns.push_back({.name = name, .dimension = dimension, .axis = std::move(axis)});
    }

    void sets(const std::string& name, Dimension dimension) {
        measures(name, dimension);
        layout.columns.push_back({name, store::Role::asked, dimension});
    }

    void read(const std::string& results) {
        extended = layout;
        analyses = read_results(yaml::Node::parse(File::from_bytes("plan.yaml", results)), extended);
    }

    std::string refusal_of(const std::string& results) {
        return testing::refusal([&] { read(results); });
    }

    /// A setting reads back as it was asked. "step" is the point's place in the grid.
    Observation point(const Values& values, PointKind kind = PointKind::measure) {
        Observation observation(columns, kind);
        for (const auto& [name, cell] : values) {
            if (name == "step") observation.put({name, store::Role::about}, cell);
            for (const store::Column& column : layout.columns) {
                if (column.name == name || name.starts_with(column.name + "@"))
                    observation.put({name, column.role, column.dimension}, cell);
            }
        }
        for (const auto& analysis : analyses) analysis->compute(observation);
        return observation;
    }

    static std::string fault_of(const Observation& observation) {
        const std::string* fault = observation.text("fault", store::Role::about);
        return fault != nullptr ? *fault : "";
    }

    static store::Array array_of(std::vector<double> values) {
        return std::make_shared<const std::vector<double>>(std::move(values));
    }

    static std::shared_ptr<const ArrayAxis> wavelengths(std::vector<double> values) {
        return std::make_shared<const ArrayAxis>(ArrayAxis{"wavelength", Dimension::length, std::move(values)});
    }

    RunLayout layout;
    RunLayout extended;  ///< With the results' columns.
    Analyses analyses;
    store::Columns columns;
};

}  // namespace lightbench::daemon

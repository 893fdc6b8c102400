// `ratio: meter.power / pick.power`
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/analysis/expression.hpp"

namespace lightbench::daemon {
namespace {

class Formula : public Analysis {
public:
    Formula(const std::string& name, const std::string& text, const RunLayout& layout)
        : expression_(text, layout), output_(result_column(name, expression_.dimension())) {
        output_.axis = expression_.axis();
        for (const std::string& input : expression_.inputs()) {
            if (layout.per_pass.contains(input)) fitted_inputs_.push_back(input);
        }
    }

    std::vector<std::string> inputs() const override { return expression_.inputs(); }
    std::vector<store::Column> outputs() const override { return {output_}; }
    bool keeps_dark() const override { return true; }

    void compute(Observation& observation) override {
        // Either no pass ends here, or the fit has said why it failed.
        const auto is_absent = [&](const std::string& input) {
            return std::holds_alternative<std::monostate>(observation.cell(input, store::Role::result));
        };
        if (std::ranges::any_of(fitted_inputs_, is_absent)) return;
        store::Cell value = expression_.evaluate(observation);
        // In the dark, a ratio with no value is no surprise.
        if (observation.kind == PointKind::measure) {
            if (const std::string fault = fault_in(value); !fault.empty()) observation.add_fault(fault);
        }
        if (!std::holds_alternative<std::string>(value)) observation.put(output_, std::move(value));
    }

private:
    std::string fault_in(const store::Cell& value) const {
        constexpr std::string_view causes = "divides by zero, or gives a function a value that it cannot take";
        if (const auto* number = std::get_if<double>(&value))
            return std::isfinite(*number) ? "" : fmt::format("no {}: the formula {}", output_.name, causes);
        if (const auto* cause = std::get_if<std::string>(&value)) return fmt::format("no {}: {}", output_.name, *cause);
        const std::vector<double>& values = *std::get<store::Array>(value);
        const auto absent = std::ranges::count_if(values, [](double each) { return std::isnan(each); });
        if (absent == 0) return "";
        return fmt::format("{} lacks {} of its {} values: there an input is absent, or the formula {}", output_.name,
                           absent, values.size(), causes);
    }

    Expression expression_;
    store::Column output_;
    std::vector<std::string> fitted_inputs_;
};

}  // namespace

std::shared_ptr<Analysis> make_formula(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    try {
        return std::make_shared<Formula>(name, spec.text(), layout);
    } catch (const Error& error) {
        throw error.about(name);
    }
}

}  // namespace lightbench::daemon

#pragma once

#include <mutex>

#include "daemon/analysis/layout.hpp"

namespace mu {
class Parser;
}

namespace lightbench::daemon {

/// A letter of any alphabet, a digit or '_'.
bool is_name_letter(char letter);

/// What formulas and datasets call the axis of an array: "spec.wavelength" for "spec.counts".
std::string axis_name(const store::Column& column);

/// Arithmetic over a point's values, with its units checked. Arrays are taken element by element. Thread-safe.
class Expression {
public:
    /// Refuses bad syntax, a name that is not in `layout`, and units that do not fit together.
    Expression(std::string_view text, const RunLayout& layout);
    ~Expression();

    Dimension dimension() const { return dimension_; }
    /// Set where its value is an array.
    const std::shared_ptr<const ArrayAxis>& axis() const { return axis_; }
    /// The results that it reads.
    const std::vector<std::string>& inputs() const { return inputs_; }

    /// A number, which may not be finite; an array; or the text of why there is neither.
    store::Cell evaluate(const Observation& observation) const;

private:
    struct Operand;
    class Reader;

    void check_units();

    std::vector<Operand> operands_;
    std::vector<std::string> inputs_;
    Dimension dimension_;
    std::shared_ptr<const ArrayAxis> axis_;

    mutable std::mutex mutex_;
    std::unique_ptr<mu::Parser> parser_;
    mutable std::vector<double> variables_;  ///< Where the parser finds each operand's value.
};

}  // namespace lightbench::daemon

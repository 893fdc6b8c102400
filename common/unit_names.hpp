#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/units.hpp"

/// How units are spelt. Only units.cpp needs this; `Unit::named` and `si_unit` are the ways in for all else.
namespace lightbench {

/// "2 M" and "2H" are lengths and times only where one is expected. Elsewhere they are more likely labels.
enum class LoneCapital { any_case, as_written };

/// No value for a name that is unknown.
std::optional<Unit> find_unit(std::string_view name, LoneCapital lone_capital);

/// A remedy for a name that is unknown.
std::string advice_on_unit(std::string_view name);

}  // namespace lightbench

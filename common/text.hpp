#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lightbench {

/// Without white space at either end, including the no-break spaces that documents and spreadsheets put before units.
std::string_view trimmed(std::string_view text);

/// With ASCII letters in lower case.
std::string lowered(std::string_view text);

/// Reads on, off, true, false, yes or no, in any letter case.
std::optional<bool> parse_switch(std::string_view text);

/// Safe in HTML and SVG, as content or as a quoted attribute.
std::string escaped_for_markup(std::string_view text);

}  // namespace lightbench

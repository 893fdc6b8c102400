#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// What the instruments that speak text have in common.
namespace lightbench::drivers {

/// Removes the first line that is not blank, and gives it without control characters or padding.
std::optional<std::string> take_line(std::string& received);

/// A reply that is a number and nothing else. Instruments write `+.75E-9`, and `0800` for 800.
std::optional<double> decimal(std::string_view reply);
/// Likewise, of digits alone.
std::optional<int> whole_number(std::string_view reply);
/// Up to eight hexadecimal digits and nothing else.
std::optional<std::uint32_t> hexadecimal(std::string_view digits);
/// 0 or 1.
std::optional<bool> flag(std::string_view reply);

/// The word that follows `label` in `reply`; empty if there is none.
std::string_view word_after(std::string_view reply, std::string_view label);
/// Without padding or quotes.
std::vector<std::string> fields(std::string_view reply, char separator);

/// Data for a GPIB instrument, as a Prologix adapter must be given it.
std::string escaped_for_prologix(std::string_view data);

}  // namespace lightbench::drivers

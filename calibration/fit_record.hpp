#pragma once

#include <string_view>

// How a record of a fit keeps what is not an error term.
namespace lightbench::calibration {

/// The kind of record that a fit leaves when it does not explain the captures. It has the pictures and no errors.
inline constexpr std::string_view unexplained_kind = "unexplained fit";

/// Before each note, at the end of the summary.
inline constexpr std::string_view note_mark = "; note: ";
/// In a note, between the name of a withheld term and the reason.
inline constexpr std::string_view withheld_mark = " is withheld: ";

/// The value that says over how many pixels on each side the light goes on beyond the input's frame.
inline constexpr const char* input_margin = "input_margin";

/// Before the name of an array. The rest is a number that orders them, a space and a caption.
inline constexpr std::string_view capture_picture = "capture ";
inline constexpr std::string_view residual_picture = "residual ";

}  // namespace lightbench::calibration

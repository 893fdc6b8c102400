#pragma once

#include "drivers/text_codec.hpp"

// Thorlabs' instruments that speak text. Each parser gives no value for any other reply.

/// The SC10 shutter controller echoes a command, gives any value on a line of its own, and prompts with `>`.
namespace lightbench::drivers::sc10 {

/// The echo and the value, with a line feed between them.
std::optional<std::string> take_reply(std::string& received);
/// What follows the echo of `command`.
std::optional<std::string> value_of(std::string_view reply, std::string_view command);

}  // namespace lightbench::drivers::sc10

/// Elliptec modules, as in issue 10 of their protocol manual.
namespace lightbench::drivers::elliptec {

struct Reply {
    char address;
    std::string kind;  ///< Such as "PO".
    std::string data;
    std::int32_t number = 0;  ///< The data, unless the kind is "IN".
};
struct Info {
    std::uint32_t model;
    std::string serial;
    std::string firmware;
    std::uint32_t pulses;  ///< In a whole turn.
};

std::string move_command(char address, std::int32_t pulses);
std::optional<Reply> parse(std::string_view line);
std::optional<Info> info_of(const Reply& reply);
std::string_view status_text(std::int32_t status);

}  // namespace lightbench::drivers::elliptec

/// The MDT693B. Its prompts and acknowledgements differ between firmware versions, so they are all skipped.
namespace lightbench::drivers::mdt693 {

/// A value with its brackets, or the identity paragraph up to its serial number.
std::optional<std::string> take_reply(std::string& received);
std::optional<double> volts(std::string_view reply);
/// The manual gives the rear switch as 0, 1 or 2, and real units give volts.
std::optional<double> voltage_limit(std::string_view reply);

}  // namespace lightbench::drivers::mdt693

#pragma once

#include "drivers/text_codec.hpp"

/// The console of Fianium lasers from before NKT. It answers in English phrases, or tersely with a letter and numbers.
/// No manual is public: this follows lab drivers and one capture. Each parser gives no value for any other reply.
namespace lightbench::drivers::fianium {

/// A line, without the prompt before it.
std::optional<std::string> take_reply(std::string& received);

std::optional<std::string> firmware(std::string_view reply);
std::optional<std::string> serial_number(std::string_view reply);
std::optional<int> dac(std::string_view reply);
/// Empty if there is no alarm.
std::optional<std::string> alarms(std::string_view reply);
std::optional<bool> under_usb_control(std::string_view reply);
std::optional<int> preamplifier(std::string_view reply);
/// The first number of a terse reply to `letter`.
std::optional<int> terse_value(std::string_view reply, char letter);

}  // namespace lightbench::drivers::fianium

#pragma once

#include "drivers/text_codec.hpp"

/// Crystal Technology's AOTF Controller Command Reference, revision 1.3. Each parser gives no value for any other
/// reply.
namespace lightbench::drivers::crystal_technology {

/// The echo of a command and its output, up to the prompt. Where the prompt comes first, each line of output follows
/// by itself.
std::optional<std::string> take_reply(std::string& received);

bool echoes(std::string_view reply, std::string_view command);
std::optional<std::string> serial_number(std::string_view reply);
/// Of "Channel 0 @ 127".
std::optional<int> channel_value(std::string_view reply);
/// In megahertz, from the tuning word, which has more digits than the printed frequency.
std::optional<double> frequency(std::string_view reply);
std::optional<double> tuning_coefficient(std::string_view reply);

}  // namespace lightbench::drivers::crystal_technology

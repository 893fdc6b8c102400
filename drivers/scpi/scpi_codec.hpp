#pragma once

#include "drivers/text_codec.hpp"

/// Replies that SCPI and IEEE 488.2 define. Each parser gives no value for any other reply.
namespace lightbench::drivers::scpi {

struct Nameplate {
    std::string maker;
    std::string model;
    std::string serial;
    std::string firmware;
};

/// The reply to `*IDN?`.
std::optional<Nameplate> nameplate(std::string_view reply);
/// The reply to `SYST:ERR?`; empty if there is no error.
std::optional<std::string> queued_error(std::string_view reply);
/// 0, 1, OFF or ON.
std::optional<bool> boolean(std::string_view reply);
/// A number, infinity or NaN. SCPI writes those two as 9.9E37 and 9.91E37, and some instruments spell them out.
std::optional<double> numeric(std::string_view reply);

}  // namespace lightbench::drivers::scpi

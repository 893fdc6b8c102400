#include "drivers/scpi/instrument.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/text.hpp"
#include "drivers/scpi/scpi_codec.hpp"

namespace lightbench::drivers::scpi {
namespace {

Protocol protocol() {
    return {.name = "SCPI",
            .line = {9600},
            .take_message = take_line,
            .fence = "*IDN?\n",
            .answers_fence = [](std::string_view reply) { return nameplate(reply).has_value(); }};
}

}  // namespace

Instrument::Instrument(const DeviceEntry& entry, Context& context, std::string model, const std::string& bus)
    : LinkedDevice(entry), link_(entry, context, protocol(), "\n", bus), model_(std::move(model)) {}

Task<Identity> Instrument::identify() {
    co_await link_.connect();
    const Nameplate plate = co_await link_.query("*IDN?", nameplate);
    const Identity identity{plate.maker + " " + plate.model, plate.serial, plate.firmware};
    if (lowered(identity.model).find(lowered(model_)) == std::string::npos) {
        throw Error(Cause::instrument, fmt::format("{} holds a {}, not a {}", link_.port(), identity.model, model_),
                    "Check the port");
    }
    co_return identity;
}

Task<double> Instrument::number(std::string query, Duration working_time) const {
    const Request manner{.working_time = working_time};
    const double value = co_await link_.query(query, numeric, manner);
    if (std::isnan(value)) throw NoReading("the reading is not a number", "Check the sensor");
    if (std::isinf(value)) throw NoReading("the reading is over range", "Lower the signal, or choose a higher range");
    co_return value;
}

Task<> Instrument::checked(std::string command, Request manner) const {
    const std::string error = co_await link_.query("*CLS\n" + command + "\nSYST:ERR?", queued_error, std::move(manner));
    if (!error.empty())
        throw Error(Cause::instrument, fmt::format("the instrument refused \"{}\": {}", command, error));
}

}  // namespace lightbench::drivers::scpi

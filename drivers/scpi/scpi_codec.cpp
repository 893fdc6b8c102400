#include "drivers/scpi/scpi_codec.hpp"

#include <cmath>

#include "common/text.hpp"

namespace lightbench::drivers::scpi {

std::optional<Nameplate> nameplate(std::string_view reply) {
    const auto parts = fields(reply, ',');
    // Makers add a fifth field at times. A Thorlabs sensor's identity has six.
    if (parts.size() < 4 || parts.size() > 5 || parts[0].empty() || decimal(parts[0])) return std::nullopt;
    return Nameplate{parts[0], parts[1], parts[2] == "0" ? "" : parts[2], parts[3]};
}

std::optional<std::string> queued_error(std::string_view reply) {
    const auto code = decimal(fields(reply, ',').front());
    if (!code || reply.find(',') == std::string_view::npos) return std::nullopt;
    return *code == 0 ? "" : std::string(reply);
}

std::optional<bool> boolean(std::string_view reply) {
    const auto number = decimal(reply);
    if (number == 0 || number == 1) return number == 1;
    return parse_switch(reply);
}

bool is_overflow(double value) { return std::abs(value) > 9e37; }

}  // namespace lightbench::drivers::scpi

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

std::optional<double> numeric(std::string_view reply) {
    std::string word = lowered(trimmed(reply));
    if (word.starts_with('+') || word.starts_with('-')) word.erase(0, 1);
    if (word == "nan") return NAN;
    if (word == "inf" || word == "ninf" || word == "infinity" || word == "ninfinity") return INFINITY;
    const auto value = decimal(reply);
    if (!value || std::abs(*value) <= 9e37) return value;
    return std::abs(*value / 9.91e37 - 1) < 1e-4 ? NAN : INFINITY;
}

}  // namespace lightbench::drivers::scpi

#include "drivers/fianium/fianium_codec.hpp"

#include "common/text.hpp"

namespace lightbench::drivers::fianium {
namespace {

bool mentions(std::string_view reply, std::string_view word) { return lowered(reply).find(word) != std::string::npos; }

}  // namespace

std::optional<std::string> take_reply(std::string& received) {
    constexpr std::string_view prompt = "Command>";
    while (const auto line = take_line(received)) {
        std::string_view reply = *line;
        while (reply.starts_with(prompt)) reply = trimmed(reply.substr(prompt.size()));
        if (!reply.empty()) return std::string(reply);
    }
    return std::nullopt;
}

std::optional<int> terse_value(std::string_view reply, char letter) {
    if (!reply.starts_with(letter)) return std::nullopt;
    return whole_number(fields(reply.substr(1), ',').front());
}

std::optional<std::string> firmware(std::string_view reply) {
    const auto start = reply.find("Issue ");
    if (start == std::string_view::npos) return std::nullopt;
    return std::string(reply.substr(start));
}

std::optional<std::string> serial_number(std::string_view reply) {
    if (const auto number = terse_value(reply, 'j')) return std::to_string(*number);
    const std::string last = fields(reply, ' ').back();
    // A unit that does not know the query has no serial number.
    if (reply == "?" || reply == "Command error") return "";
    return whole_number(last) ? std::optional(last) : std::nullopt;
}

std::optional<int> dac(std::string_view reply) {
    if (terse_value(reply, 'q')) {
        // What its two numbers mean is not known, so it is dark only if both are 0.
        int largest = 0;
        for (const std::string& field : fields(reply.substr(1), ',')) {
            const auto value = whole_number(field);
            if (!value) return std::nullopt;
            largest = std::max(largest, *value);
        }
        return largest;
    }
    const auto level = whole_number(word_after(reply, "DAC Level ="));
    return level ? level : whole_number(word_after(reply, "DAC is"));
}

std::optional<std::string> alarms(std::string_view reply) {
    if (const auto code = terse_value(reply, 'a')) return *code == 0 ? "" : "alarm " + std::to_string(*code);
    return mentions(reply, "no alarms") ? "" : std::string(reply);
}

std::optional<bool> under_usb_control(std::string_view reply) {
    if (const auto mode = terse_value(reply, 'm')) return *mode == 1;
    if (!mentions(reply, "loop mode")) return std::nullopt;
    return mentions(reply, "usb");
}

std::optional<int> preamplifier(std::string_view reply) {
    const auto value = terse_value(reply, 'p');
    return value ? value : whole_number(word_after(reply, "Preamplifier photodiode ="));
}

}  // namespace lightbench::drivers::fianium

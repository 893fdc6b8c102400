#include "drivers/transport/text_link.hpp"

#include <fmt/format.h>

namespace lightbench::drivers {
namespace {

const std::string read_reply = "++read eoi\n";

Protocol prologix() {
    Protocol protocol = prologix_identity();
    // Saving goes off first, since each change would wear the adapter's EEPROM. A read is short, and is repeated for a
    // slow instrument, so that the bus is never held against a command that turns light off.
    protocol.fence = "++savecfg 0\n++mode 1\n++auto 0\n++eoi 1\n++eot_enable 0\n++read_tmo_ms 100\n" + protocol.fence;
    return protocol;
}

std::optional<int> address_of(const DeviceEntry& entry) {
    const auto address = entry.options.find("gpib");
    return address ? std::optional(static_cast<int>(address->integer(0, 30))) : std::nullopt;
}

}  // namespace

Protocol prologix_identity() {
    return {.name = "Prologix",
            .line = {115200},
            .take_message = take_line,
            .fence = "++ver\n",
            .answers_fence = [](std::string_view line) { return line.find("Prologix") != std::string_view::npos; }};
}

TextLink::TextLink(const DeviceEntry& entry, Context& context, Protocol protocol, std::string ending,
                   const std::string& bus)
    : address_(address_of(entry)),
      ending_(std::move(ending)),
      link_(link_for(entry, context, address_ ? prologix() : std::move(protocol), address_ ? "usb" : bus)) {}

Task<> TextLink::connect() const { co_await link_->connect(); }

void TextLink::fill(Request& request, const std::string& lines) const {
    request.what = "\"" + lines.substr(lines.rfind('\n') + 1) + "\"";
    for (std::size_t start = 0; start < lines.size();) {
        const auto end = std::min(lines.find('\n', start), lines.size());
        const std::string line = lines.substr(start, end - start);
        request.bytes += address_ ? escaped_for_prologix(line) + "\n" : line + ending_;
        start = end + 1;
    }
    if (!address_) return;
    const bool is_query = request.judge != nullptr;
    request.what += fmt::format(" at GPIB address {}", *address_);
    if (is_query) request.bytes += request.reminder = read_reply;
    const std::string addressing = fmt::format("++addr {}\n++eos {}\n", *address_, ending_ == "\r\n" ? 0 : 2);
    request.preamble = [addressing, is_query, may_owe = may_owe_reply_] {
        return is_query && std::exchange(*may_owe, true) ? addressing + "++clr\n" : addressing;
    };
}

Task<> TextLink::command(std::string lines, Request manner) const {
    fill(manner, lines);
    co_await link_->ask(std::move(manner));
}

Task<std::string> TextLink::query_text(std::string lines, Understands understands, Request manner) const {
    std::string stray;
    manner.judge = [&](std::string_view message) {
        if (understands(message)) {
            *may_owe_reply_ = false;
            return Verdict::answer;
        }
        stray = message.substr(0, 80);
        return Verdict::unrelated;
    };
    fill(manner, lines);
    try {
        co_return co_await link_->ask(std::move(manner));
    } catch (const Error& error) {
        if (error.cause() != Cause::timeout || stray.empty()) throw;
        throw Error(Cause::timeout, fmt::format("{}; it said {:?}", error.problem(), stray),
                    "Check that the driver fits the instrument, and its baud rate");
    }
}

}  // namespace lightbench::drivers

#include "drivers/nkt/module.hpp"

#include <fmt/format.h>

#include "drivers/nkt/interbus_codec.hpp"

namespace lightbench::drivers::nkt {
namespace {

using interbus::Type;

constexpr std::uint8_t type_register = 0x61;
constexpr std::uint8_t firmware_register = 0x64;
constexpr std::uint8_t serial_register = 0x65;

/// Each request comes from another host address, which pairs it with its reply.
std::uint8_t next_host_address(Link& link) { return 0xA1 + link.next_number() % (0x100 - 0xA1); }

}  // namespace

std::shared_ptr<Link> interbus_link(const DeviceEntry& entry, Context& context) {
    // Without flow control, and with RTS asserted, both a whole laser and a bare module answer.
    return link_for(entry, context, {.name = "Interbus", .line = {115200}, .take_message = interbus::take_frame});
}

Task<std::optional<std::string>> Module::exchange(std::uint8_t reg, std::optional<std::string> data, Priority priority,
                                                  std::function<void()> before_sending) const {
    const interbus::Telegram sent{address_, next_host_address(*link_), data ? Type::write : Type::read, reg,
                                  data.value_or("")};
    const auto judge = [&sent](std::string_view frame) {
        const auto reply = interbus::decode(frame);
        if (!reply) return Verdict::ask_again;
        if (reply->destination != sent.source || reply->source != sent.destination) return Verdict::unrelated;
        if (reply->type == Type::nack) return Verdict::answer;
        // A busy module is asked again when the wait for its answer is over.
        if (reply->type == Type::busy) return Verdict::unrelated;
        const bool fits = sent.type == Type::write
                              ? reply->type == Type::ack && (reply->address == sent.address || reply->address == 0)
                              : reply->type == Type::datagram && reply->address == sent.address;
        return fits ? Verdict::answer : Verdict::ask_again;
    };
    const Request request{fmt::format("a request to Interbus module {:02X}", address_), interbus::encode(sent), judge,
                          priority, std::move(before_sending)};
    const std::string frame = co_await link_->ask(request);
    auto reply = interbus::decode(frame);
    if (reply->type == Type::nack) co_return std::nullopt;
    co_return std::move(reply->data);
}

Task<std::optional<std::string>> Module::content(std::uint8_t reg, Priority priority) const {
    return exchange(reg, std::nullopt, priority, nullptr);
}

Task<std::uint32_t> Module::read(std::uint8_t reg, int width, Priority priority) const {
    const auto data = co_await content(reg, priority);
    if (!data || data->empty()) {
        throw Error(Cause::instrument, fmt::format("module {:02X} has no register {:02X}", address_, reg),
                    "Check that the driver fits the model");
    }
    co_return read_little_endian<std::uint32_t>(data->substr(0, width));
}

Task<> Module::write(std::uint8_t reg, std::int64_t value, int width, Priority priority,
                     std::function<void()> before_sending) const {
    const auto taken = co_await exchange(reg, little_endian(value, width), priority, std::move(before_sending));
    if (!taken) {
        throw Error(Cause::instrument,
                    fmt::format("module {:02X} refused {} for register {:02X}", address_, value, reg),
                    "Look for a fault on the front panel");
    }
}

Task<int> Module::type() const { co_return co_await read(type_register, 1); }

Task<Identity> Module::identity(std::string model) const {
    const auto serial = co_await content(serial_register);
    const auto firmware = co_await content(firmware_register);
    Identity identity{std::move(model), text_field(serial.value_or("")), ""};
    if (firmware && firmware->size() >= 2) {
        identity.firmware = text_field(firmware->substr(2));
        if (identity.firmware.empty()) identity.firmware = std::to_string(read_little_endian<std::uint16_t>(*firmware));
    }
    co_return identity;
}

}  // namespace lightbench::drivers::nkt

// libFuzzer targets for the parsers of instruments' replies. LIGHTBENCH_FUZZ_TARGET picks one.
#include <cmath>
#include <cstdlib>
#include <map>

#include "drivers/bytes_codec.hpp"
#include "drivers/camera/pixel_codec.hpp"
#include "drivers/crystal_technology/aotf_codec.hpp"
#include "drivers/fianium/fianium_codec.hpp"
#include "drivers/nkt/interbus_codec.hpp"
#include "drivers/scpi/scpi_codec.hpp"
#include "drivers/thorlabs/apt_codec.hpp"
#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/ti/dlpc900_codec.hpp"
#include "drivers/usb/usbtmc_codec.hpp"

namespace {

using namespace lightbench::drivers;

void require(bool holds) {
    if (!holds) std::abort();
}

struct Target {
    std::optional<std::string> (*take)(std::string& received);
    void (*parse)(const std::string& message);
};

void parse_interbus(const std::string& frame) {
    interbus::describe(frame);
    if (const auto telegram = interbus::decode(frame))
        require(interbus::decode(interbus::encode(*telegram)) == telegram);
    // Few mutations keep a CRC right, so the bytes are also tried as a telegram's data.
    const interbus::Telegram made{0xA2, 0x0F, interbus::Type::datagram, 0x30, frame};
    std::string received = interbus::encode(made);
    require(interbus::decode(interbus::take_frame(received).value()) == made);
}

void parse_apt(const std::string& bytes) {
    const apt::Message message = apt::decode(bytes);
    apt::describe(bytes);
    apt::info_of(message);
    apt::fault_of(message);
    require(apt::decode(apt::encode(message)) == message);
}

void parse_text(const std::string& line) {
    require(std::isfinite(decimal(line).value_or(0)));
    require(whole_number(line).value_or(0) >= 0);
    flag(line);
    fields(line, '/');
    scpi::nameplate(line);
    scpi::queued_error(line);
    scpi::boolean(line);
}

void parse_fianium(const std::string& reply) {
    fianium::firmware(reply);
    fianium::serial_number(reply);
    require(fianium::dac(reply).value_or(0) >= 0);
    fianium::alarms(reply);
    fianium::under_usb_control(reply);
    fianium::preamplifier(reply);
}

void parse_crystal_technology(const std::string& reply) {
    crystal_technology::echoes(reply, "dds amplitude 0");
    crystal_technology::serial_number(reply);
    crystal_technology::channel_value(reply);
    require(crystal_technology::frequency(reply).value_or(0) <= 200);
    crystal_technology::tuning_coefficient(reply);
}

void parse_sc10(const std::string& reply) { whole_number(sc10::value_of(reply, "ens?").value_or("")); }

void parse_elliptec(const std::string& line) {
    const auto reply = elliptec::parse(line);
    if (!reply) return;
    elliptec::info_of(*reply);
    require(!elliptec::status_text(reply->number).empty());
}

void parse_mdt693(const std::string& reply) {
    mdt693::volts(reply);
    require(mdt693::voltage_limit(reply).value_or(75) <= 150);
    word_after(reply, "Serial#:");
}

void parse_dlpc900(const std::string& message) {
    const dlpc900::Reply reply = dlpc900::parse_reply(message);
    require(reply.data.size() + 4 == message.size());
    require(!dlpc900::error_text(read_little_endian<std::int16_t>(reply.data)).empty());
    for (const bool from_host : {false, true}) {
        for (std::string stream = reply.data; dlpc900::take_described(stream, from_host);) {
        }
    }
}

/// For links that mark the ends of transfers themselves: a byte gives the length of each.
std::optional<std::string> take_transfer(std::string& received) {
    const std::size_t size = 1 + read_little_endian<std::uint8_t>(received);
    if (received.size() < size) return std::nullopt;
    std::string transfer = received.substr(1, size - 1);
    received.erase(0, size);
    return transfer;
}

void parse_usbtmc(const std::string& transfer) {
    const auto reply = usbtmc::parse_reply(transfer, read_little_endian<std::uint8_t>(transfer, 1), 100);
    require(reply.text.size() <= 100 && (reply.text.empty() || transfer.substr(12).starts_with(reply.text)));
}

void parse_pixels(const std::string& frame) {
    const auto code = read_little_endian<std::uint32_t>(frame);
    const lightbench::Shape shape{read_little_endian<std::int8_t>(frame, 4), read_little_endian<std::int8_t>(frame, 5)};
    // On the heap and with no slack, so that a read past the end is seen.
    const std::vector<char> bytes(frame.begin() + std::min<std::ptrdiff_t>(7, std::ssize(frame)), frame.end());
    for (const auto format : {camera::from_v4l2(code), camera::from_genicam(code), camera::from_media_bus(code)}) {
        if (!format) continue;
        const auto image =
            camera::unpack({bytes.data(), bytes.size()}, *format, shape, read_little_endian<std::uint8_t>(frame, 6));
        if (!image) continue;
        require(image->shape() == shape);
        for (const std::uint16_t value : image->values()) require(value >> format->bits == 0);
    }
}

const Target& chosen_target() {
    static const std::map<std::string, Target> targets{
        {"apt", {apt::take_message, parse_apt}},
        {"crystal-technology", {crystal_technology::take_reply, parse_crystal_technology}},
        {"dlpc900", {dlpc900::take_reply, parse_dlpc900}},
        {"elliptec", {take_line, parse_elliptec}},
        {"fianium", {fianium::take_reply, parse_fianium}},
        {"interbus", {interbus::take_frame, parse_interbus}},
        {"mdt693", {mdt693::take_reply, parse_mdt693}},
        {"pixels", {take_transfer, parse_pixels}},
        {"sc10", {sc10::take_reply, parse_sc10}},
        {"text", {take_line, parse_text}},
        {"usbtmc", {take_transfer, parse_usbtmc}},
    };
    const char* name = std::getenv("LIGHTBENCH_FUZZ_TARGET");
    return targets.at(name != nullptr ? name : "");
}

std::vector<std::string> messages_of(const Target& target, std::string_view bytes, std::size_t piece) {
    std::vector<std::string> messages;
    std::string received;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
        received += bytes.substr(at, piece);
        while (auto message = target.take(received)) messages.push_back(std::move(*message));
    }
    return messages;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const Target& target = chosen_target();
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    const auto messages = messages_of(target, bytes, size);
    require(messages == messages_of(target, bytes, 1));
    for (const std::string& message : messages) target.parse(message);
    return 0;
}

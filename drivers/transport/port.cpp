#include "drivers/transport/port.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/overwrite.hpp"
#include "drivers/text_codec.hpp"
#include "drivers/transport/usb_ports.hpp"
#include "drivers/transport/wire_log.hpp"
#include "drivers/usb/transports.hpp"

namespace lightbench::drivers {
namespace {

std::optional<std::string> after(std::string_view prefix, const std::string& text) {
    if (!text.starts_with(prefix)) return std::nullopt;
    return text.substr(prefix.size());
}

std::unique_ptr<Transport> tcp_to(const std::string& address, const Context& context) {
    const auto colon = address.rfind(':');
    const auto number = colon == std::string::npos ? std::nullopt : whole_number(address.substr(colon + 1));
    if (colon == 0 || !number || *number < 1 || *number > 65535) {
        throw Error(Cause::bad_input, "the address needs a host and a port number", "Write it as tcp://HOST:PORT");
    }
    std::string host = address.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    return tcp_transport(context.executor, host, std::to_string(*number));
}

std::filesystem::path beside_bench(const DeviceEntry& entry, const std::string& path) {
    return std::filesystem::path(entry.options.source().path()).parent_path() / path;
}

std::unique_ptr<Transport> transport_for(const std::string& port, const DeviceEntry& entry, const Context& context,
                                         const SerialLine& line) {
    if (const auto address = after("tcp://", port)) return tcp_to(*address, context);
    if (const auto log = after("replay:", port))
        return replay_transport(File::read(beside_bench(entry, *log)), entry.name);
    if (const auto which = after("usbtmc:", port)) return usb::usbtmc_transport(context.system_root, *which);
    if (const auto address = after("hid:", port)) return usb::hid_transport(context.system_root, *address);
    if (const auto serial = after("usb:", port)) {
        const auto locate = [root = context.system_root, serial] { return usb_serial_port(root, *serial); };
        return serial_transport(context.executor, locate, line, context.take_over);
    }
    if (!port.starts_with('/') && !port.starts_with("virtual:")) {
        throw Error(Cause::bad_input, "\"" + port + "\" is not a port",
                    "Give a path such as /dev/ttyUSB0, usb:SERIAL, usbtmc:SERIAL or tcp://HOST:PORT");
    }
    const auto locate = [path = virtual_path(entry.options["port"], context).value_or(port)] { return path.string(); };
    return serial_transport(context.executor, locate, line, context.take_over);
}

/// Adds the recording that the entry or the context asks for.
std::unique_ptr<Transport> recorded(std::unique_ptr<Transport> transport, const DeviceEntry& entry,
                                    const Context& context, const std::string& protocol) {
    if (const auto record = entry.options.find("record")) {
        refuse_overwriting(beside_bench(entry, record->text()));
        transport = recording_transport(std::move(transport), entry.name, protocol,
                                        std::make_shared<LineSink>(appender(beside_bench(entry, record->text()))));
    }
    return recording_transport(std::move(transport), entry.name, protocol, context.record_wire);
}

}  // namespace

const yaml::Node& allow_port_keys(const DeviceEntry& entry, std::vector<std::string> keys) {
    keys.insert(keys.end(), {"port", "serial", "baud", "timeout", "record"});
    return entry.allow_keys(std::move(keys));
}

std::optional<std::filesystem::path> virtual_path(const yaml::Node& port, const Context& context) {
    const auto name = after("virtual:", port.text());
    if (!name) return std::nullopt;
    if (context.virtual_folder.empty()) port.fail("this bench has no virtual bench", "Add 'virtual: FILE' to it");
    return context.virtual_folder / *name;
}

std::shared_ptr<Link> link_for(const DeviceEntry& entry, Context& context, Protocol protocol, const std::string& bus) {
    const bool by_serial = !entry.options.find("port") && (entry.options.find("serial") || bus != "usb");
    const yaml::Node cited = by_serial ? entry.options : entry.options["port"];
    const std::string port = by_serial ? bus + ":" + entry.options.get<std::string>("serial", "") : cited.text();
    if (const auto baud = entry.options.find("baud")) protocol.line.baud = static_cast<int>(baud->integer(50, 4000000));
    if (const auto timeout = entry.options.find("timeout"))
        protocol.patience = read_within<Duration>("the timeout", *timeout, {10_ms, 600_s});
    if (auto shared = std::static_pointer_cast<Link>(context.links[port].lock())) {
        if (shared->protocol().name != protocol.name) {
            cited.fail("another device speaks " + shared->protocol().name + " on " + port,
                       "Give each instrument its own port");
        }
        if (const auto record = entry.options.find("record")) {
            record->fail("a port is recorded as a whole", "Move 'record' to the first device on " + port);
        }
        return shared;
    }
    auto transport = cited.blame([&] { return transport_for(port, entry, context, protocol.line); });
    transport = recorded(std::move(transport), entry, context, protocol.name);
    auto link = std::make_shared<Link>(context.executor, std::move(transport), std::move(protocol), port);
    context.links[port] = link;
    return link;
}

Task<Identity> LinkedDevice::connect() {
    // Most links have no checksum, and one wrong letter would make it another instrument from then on.
    constexpr int most_answers = 8;
    Identity identity = co_await identify();
    for (int answers = 1;; ++answers) {
        if (answers == most_answers)
            throw Error(Cause::link_lost, "it gives another identity each time", "Check the cable");
        const Identity before = std::exchange(identity, co_await identify());
        if (identity.model == before.model && identity.serial == before.serial && identity.firmware == before.firmware)
            break;
    }
    if (!serial_.empty() && identity.serial != serial_) {
        throw Error(Cause::instrument,
                    fmt::format("the {} on this port has serial number \"{}\", not \"{}\"", identity.model,
                                identity.serial, serial_),
                    "Check the cables; 'lightbench discover' lists what is attached");
    }
    serial_ = identity.serial;
    co_await prepare();
    co_return identity;
}

}  // namespace lightbench::drivers

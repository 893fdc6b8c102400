#include "drivers/transport/port.hpp"

#include <fmt/format.h>

#include <cmath>

namespace lightbench::drivers {
namespace {

std::optional<std::string> after(std::string_view prefix, const std::string& text) {
    if (!text.starts_with(prefix)) return std::nullopt;
    return text.substr(prefix.size());
}

std::unique_ptr<Transport> transport_for(const yaml::Node& port, const Context& context, const SerialLine& line) {
    if (const auto address = after("tcp://", port.text())) {
        const auto colon = address->rfind(':');
        const auto number = colon == std::string::npos ? std::nullopt : parse_number(address->substr(colon + 1));
        if (colon == 0 || !number || *number < 1 || *number > 65535) {
            port.fail("the address needs a host and a port number", "Write it as tcp://HOST:PORT");
        }
        std::string host = address->substr(0, colon);
        std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
        return tcp_transport(context.executor, host, address->substr(colon + 1));
    }
    const std::string path = virtual_path(port, context).value_or(port.text());
    if (!path.starts_with('/') && !port.text().starts_with("virtual:")) {
        port.fail("\"" + path + "\" is not a port", "Give a path such as /dev/ttyUSB0, or tcp://HOST:PORT");
    }
    return serial_transport(context.executor, [path] { return path; }, line, context.take_over);
}

}  // namespace

const yaml::Node& allow_port_keys(const DeviceEntry& entry, std::vector<std::string> keys) {
    keys.insert(keys.end(), {"port", "serial", "baud", "timeout"});
    return entry.allow_keys(std::move(keys));
}

std::optional<std::filesystem::path> virtual_path(const yaml::Node& port, const Context& context) {
    const auto name = after("virtual:", port.text());
    if (!name) return std::nullopt;
    if (context.virtual_folder.empty()) port.fail("this bench has no virtual bench", "Add `virtual: FILE` to it");
    return context.virtual_folder / *name;
}

std::shared_ptr<Link> link_for(const DeviceEntry& entry, Context& context, Protocol protocol) {
    const yaml::Node port = entry.options["port"];
    if (const auto baud = entry.options.find("baud")) protocol.line.baud = static_cast<int>(baud->integer(50, 4000000));
    if (const auto timeout = entry.options.find("timeout")) {
        protocol.patience = timeout->as<Duration>();
        timeout->blame([&] { require_within<Duration>("the timeout", protocol.patience, {10_ms, 600_s}); });
    }
    if (auto shared = std::static_pointer_cast<Link>(context.links[port.text()].lock())) {
        if (shared->protocol().name != protocol.name) {
            port.fail("another device speaks " + shared->protocol().name + " on " + port.text(),
                      "Give each instrument its own port");
        }
        return shared;
    }
    auto transport = transport_for(port, context, protocol.line);
    auto link = std::make_shared<Link>(context.executor, std::move(transport), std::move(protocol), port.text());
    context.links[port.text()] = link;
    return link;
}

Task<Identity> LinkedDevice::connect() {
    const Identity identity = co_await identify();
    if (!serial_.empty() && identity.serial != serial_) {
        throw Error(Cause::instrument,
                    fmt::format("the {} on this port has serial number \"{}\", not \"{}\"", identity.model,
                                identity.serial, serial_),
                    "Check the cables; `lightbench discover` lists what is attached");
    }
    serial_ = identity.serial;
    co_await prepare();
    co_return identity;
}

void require_within(std::string_view what, double value, Range<double> range, Dimension dimension) {
    const double rounding = 1e-12 * std::abs(value);
    if (std::isfinite(value) && value >= range.low - rounding && value <= range.high + rounding) return;
    throw Error(Cause::out_of_range, fmt::format("{} cannot be {}", what, format_si(value, dimension)),
                fmt::format("Choose from {} to {}", format_si(range.low, dimension), format_si(range.high, dimension)));
}

std::vector<SpectralLine> lines_to_light(const TunableFilter& filter, std::vector<SpectralLine> lines) {
    std::erase_if(lines, [](const SpectralLine& line) { return line.amplitude == 0_percent; });
    if (std::ssize(lines) > filter.most_lines()) {
        throw Error(Cause::out_of_range, fmt::format("{} lines cannot be lit at once", lines.size()),
                    fmt::format("Ask for at most {}", filter.most_lines()));
    }
    for (const SpectralLine& line : lines) {
        require_within("the wavelength", line.wavelength, filter.wavelength_range());
        require_within<Fraction>("the amplitude", line.amplitude, {0_percent, 100_percent});
    }
    return lines;
}

}  // namespace lightbench::drivers

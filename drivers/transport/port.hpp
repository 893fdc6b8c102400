#pragma once

#include "drivers/countermand.hpp"
#include "drivers/ranges.hpp"
#include "drivers/registry.hpp"
#include "drivers/transport/link.hpp"

namespace lightbench::drivers {

/// Refuses any key but the driver's own `keys` and those of every device with a port.
const yaml::Node& allow_port_keys(const DeviceEntry& entry, std::vector<std::string> keys);

/// The link that the entry's `port` names. Devices that name the same port share it. With no `port`, it is
/// `bus`:SERIAL for the entry's `serial`.
std::shared_ptr<Link> link_for(const DeviceEntry& entry, Context& context, Protocol protocol,
                               const std::string& bus = "usb");

/// The path that `virtual:NAME` stands for, or no value for any other text.
std::optional<std::filesystem::path> virtual_path(const yaml::Node& port, const Context& context);

/// For a query that not every instrument answers. No value if this one has not within `limit`.
template <class T>
Task<std::optional<T>> if_answered(Duration limit, Task<T> query) {
    try {
        co_return co_await within(limit, "an optional query", std::move(query));
    } catch (const Error& error) {
        if (error.cause() != Cause::timeout) throw;
    }
    co_return std::nullopt;
}

/// A device behind a link. It refuses an instrument that is not the one named by `serial`, or that has been swapped.
class LinkedDevice : public Device {
public:
    Task<Identity> connect() final;
    /// Connects the link and sends nothing but identity queries.
    virtual Task<Identity> identify() = 0;

protected:
    explicit LinkedDevice(const DeviceEntry& entry) : serial_(entry.options.get<std::string>("serial", "")) {}

    /// Sets what the instrument forgets when it is switched off.
    virtual Task<> prepare() { co_return; }
    /// Empty until the entry or the instrument has given one.
    const std::string& expected_serial() const { return serial_; }

private:
    std::string serial_;
};

}  // namespace lightbench::drivers

#pragma once

#include "drivers/transport/port.hpp"

namespace lightbench::drivers::nkt {

std::shared_ptr<Link> interbus_link(const DeviceEntry& entry, Context& context);

/// The registers of one module on an Interbus link.
class Module {
public:
    Module(std::shared_ptr<Link> link, std::uint8_t address) : link_(std::move(link)), address_(address) {}

    /// Element 0, whatever width up to `width` bytes the module answers with.
    Task<std::uint32_t> read(std::uint8_t reg, int width, Priority priority = Priority::normal) const;
    Task<> write(std::uint8_t reg, std::int64_t value, int width, Priority priority = Priority::normal,
                 std::function<void()> before_sending = {}) const;

    Task<int> type() const;
    /// Waits only briefly, since an empty address stays silent.
    Task<std::optional<int>> type_if_present() const;
    Task<Identity> identity(std::string model) const;

private:
    /// No value if the module refuses.
    Task<std::optional<std::string>> exchange(std::uint8_t reg, std::optional<std::string> data, Priority priority,
                                              std::function<void()> before_sending) const;
    Task<std::optional<std::string>> content(std::uint8_t reg, Priority priority = Priority::normal) const;

    std::shared_ptr<Link> link_;
    std::uint8_t address_;
};

}  // namespace lightbench::drivers::nkt

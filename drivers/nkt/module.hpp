#pragma once

#include <array>

#include "drivers/transport/port.hpp"

namespace lightbench::drivers::nkt {

std::shared_ptr<Link> interbus_link(const DeviceEntry& entry, Context& context);

/// Where accessories can be, likeliest first: at 10 plus their rotary switch, and an RF driver inside the laser at 06.
inline constexpr std::array<std::uint8_t, 17> accessory_addresses{0x10, 0x11, 0x06, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17,
                                                                  0x18, 0x19, 0x1A, 0x1B, 0x1C, 0x1D, 0x1E, 0x1F};

/// The registers of one module on an Interbus link.
class Module {
public:
    Module(std::shared_ptr<Link> link, std::uint8_t address) : link_(std::move(link)), address_(address) {}

    /// Element 0, whatever width up to `width` bytes the module answers with.
    Task<std::uint32_t> read(std::uint8_t reg, int width, Priority priority = Priority::normal) const;
    Task<> write(std::uint8_t reg, std::int64_t value, int width, Priority priority = Priority::normal,
                 std::function<void()> before_sending = {}) const;

    std::uint8_t address() const { return address_; }
    Task<int> type() const;
    /// Waits only briefly, since an empty address stays silent. The manual advises 50 to 100 ms.
    Task<std::optional<int>> type_if_present(Duration limit = 100_ms) const { return if_answered(limit, type()); }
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

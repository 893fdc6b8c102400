#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "common/units.hpp"
#include "drivers/usb/attached.hpp"

struct libusb_context;
struct libusb_device_handle;

namespace lightbench::drivers::usb {

/// True while an urgent request needs the link.
using Hurry = std::atomic<bool>;

/// A claimed interface of a USB device, through libusb. Every call blocks.
class Connection {
public:
    /// Takes the first interface of `interface_class` from the kernel's driver, and gives it back at the end.
    Connection(Attached device, int interface_class);

    void write(std::string bytes) const;
    /// Gives up, and returns false, if the device takes nothing for a moment while `hurry` is set.
    bool try_write(std::string bytes, const Hurry& hurry) const;
    /// What one transfer brought within `limit`, which may be nothing.
    std::string read(int most, Duration limit) const;

    enum class Recipient { interface, in_endpoint };
    /// A request of the interface's class. Gives `size` bytes, which are zero if the device refuses it.
    std::string ask(Recipient recipient, int request, int value, int size) const;
    void clear_output_halt() const;

private:
    struct Endpoint {
        std::uint8_t address = 0;
        bool bulk = false;
    };

    void find_endpoints(int interface_class);
    int transfer(Endpoint endpoint, std::string& buffer, Duration limit) const;
    void check(int result) const;

    Attached device_;
    std::shared_ptr<libusb_context> context_;
    std::shared_ptr<libusb_device_handle> handle_;
    std::shared_ptr<void> claim_;
    int interface_ = 0;
    Endpoint in_;
    Endpoint out_;
};

}  // namespace lightbench::drivers::usb

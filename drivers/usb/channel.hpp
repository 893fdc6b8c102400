#pragma once

#include "drivers/transport/transport.hpp"
#include "drivers/usb/connection.hpp"

namespace lightbench::drivers::usb {

/// How a class of device carries bytes. Every call blocks.
class Channel {
public:
    virtual ~Channel() = default;
    virtual void send(const std::string& bytes) = 0;
    /// What arrives within `limit`. It may return early with nothing.
    virtual std::string poll(Duration limit) = 0;
    virtual void clear() {}
};

struct Wanted {
    std::filesystem::path root;
    std::string kind;  ///< For messages.
    std::function<bool(const Attached&)> fits;
    std::string which;
    std::unique_ptr<Channel> (*open)(const Attached& device, const Hurry& hurry);
};

/// Finds the device afresh whenever it is opened, and keeps the channel off the loop.
std::unique_ptr<Transport> transport_to(Wanted wanted);

}  // namespace lightbench::drivers::usb

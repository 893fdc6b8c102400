#pragma once

#include "drivers/task.hpp"

namespace lightbench::drivers {

/// A write that the instrument would not take was dropped, for the sake of an urgent request. The link is sound.
class WriteDropped : public Error {
public:
    WriteDropped() : Error(Cause::timeout, "the instrument takes no data", "Switch it off and on") {}
};

/// Carries bytes to and from an instrument. One task uses it at a time, and may be cancelled at any co_await without a
/// byte being lost. A broken link throws `Cause::link_lost`.
class Transport {
public:
    virtual ~Transport() = default;
    /// Closes it first if it is open, and discards any input.
    virtual Task<> open() = 0;
    virtual Task<> write(std::string bytes) = 0;
    /// The next bytes, or none after `limit`. With a limit of zero, only what has arrived unasked.
    virtual Task<std::string> read(Duration limit) = 0;
    /// Has a waiting `read` return at once, if it can.
    virtual void wake() {}
    /// While this is set, a write that stalls throws `WriteDropped`, where the bus has a way to clear it.
    virtual void hurry(bool /*urgent*/) {}
    /// Has the instrument drop any reply that it owes, where the bus has a device clear.
    virtual Task<> clear() { co_return; }
};

/// Eight data bits, no parity, one stop bit.
struct SerialLine {
    int baud = 9600;
    bool rts_cts = false;
    Duration settling;  ///< Waited before and after the port is flushed.
};

/// `locate` gives the port's path, which may change when it is plugged in again. The port is locked against other
/// programs; `take_over` opens it even if one holds that lock.
std::unique_ptr<Transport> serial_transport(const Executor& executor, std::function<std::string()> locate,
                                            SerialLine line, bool take_over);

std::unique_ptr<Transport> tcp_transport(const Executor& executor, std::string host, std::string port);

}  // namespace lightbench::drivers

#pragma once

#include <memory>
#include <string>
#include <vector>

namespace lightbench::testing {

/// A USB bus that the real libusb sees, through umockdev. Its devices pass their bytes to emulators.
class MockUsb {
public:
    enum class Kind { hid, usbtmc, vision };
    struct Device {
        Kind kind;
        std::string id;
        std::string socket;
        std::string serial;
        std::string terminal;      ///< The emulator's port, if there is one.
        bool taken = false;        ///< By another program.
        int longest_reply = 1000;  ///< In one USBTMC transfer.
        bool refuses_clear = false;
        bool dribbles = false;  ///< A USBTMC reply's first packet comes as the host's transfer times out.
    };

    MockUsb();
    ~MockUsb();

    void plug(const Device& device);
    void unplug(const std::string& socket);
    /// Each device halts its input endpoint, until the host clears that.
    void halt_inputs();
    /// Each USBTMC device takes no more data, until the host clears it.
    void stall_outputs();
    /// What the devices were asked, such as "abort" or "message *IDN?".
    std::vector<std::string> history() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lightbench::testing

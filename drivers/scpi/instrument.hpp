#pragma once

#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::scpi {

/// What every SCPI instrument does.
class Instrument : public LinkedDevice {
public:
    Task<Identity> identify() override;

protected:
    /// Its `*IDN?` reply must contain `model`, in any letter case.
    Instrument(const DeviceEntry& entry, Context& context, std::string model, const std::string& bus = "usb");

    /// Refuses the values that stand for an overflow.
    Task<double> number(std::string query, Duration working_time = {}) const;
    /// Fails with any error that `command` puts in the instrument's queue.
    Task<> checked(std::string command, Request manner = {}) const;
    const TextLink& link() const { return link_; }

private:
    TextLink link_;
    std::string model_;
};

}  // namespace lightbench::drivers::scpi

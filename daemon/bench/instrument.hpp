#pragma once

#include <set>

#include "drivers/registry.hpp"

namespace lightbench::daemon {

/// A device of the bench, under its name.
class Instrument {
public:
    Instrument(const drivers::DeviceEntry& entry, drivers::Context& context);

    const std::string& name() const { return entry_.name; }
    const yaml::Node& options() const { return entry_.options; }
    const drivers::Driver& driver() const { return driver_; }
    const drivers::Identity& identity() const { return identity_; }
    const drivers::Parts& parts() const { return parts_; }
    /// The `features` of a camera's entry that can change its frames, as text. Those of its link are left out.
    std::string features() const;
    bool is_ideal() const { return device_->is_ideal(); }
    bool connected() const { return connected_; }

    /// Does nothing while the link is good. Refuses another instrument than the one that was there before.
    Task<> connect();

    /// Awaits a call of the device. Its error names this instrument, and a bad link is noted for `connect`.
    template <class T>
    Task<T> call(Task<T> task) {
        try {
            co_return co_await std::move(task);
        } catch (...) {
            fail(std::current_exception());
        }
    }

    /// A camera's exposure; automatic if it has no value.
    std::optional<Duration> exposure;
    drivers::Range<Duration> exposure_limits;
    /// A filter's lines are set whole, from these.
    std::vector<double> wavelengths;
    std::vector<double> amplitudes;

    /// A camera exposes for one caller at a time, and keeps its newest frame for the live view.
    struct Shots {
        Turnstile turn;
        Frame newest;
        std::uint64_t taken = 0;
        std::optional<Job> preview;  ///< An exposure for the live view alone.
    };
    Shots shots;

private:
    [[noreturn]] void fail(const std::exception_ptr& failure);
    [[noreturn]] void fail(const Error& error);

    drivers::DeviceEntry entry_;
    const drivers::Driver& driver_;
    std::unique_ptr<drivers::Device> device_;
    Turnstile connecting_;
    drivers::Identity identity_;
    drivers::Parts parts_;
    bool known_ = false;
    bool connected_ = false;
};

using Instruments = std::vector<std::unique_ptr<Instrument>>;
using InstrumentSet = std::set<const Instrument*>;

/// Whether connecting again may help.
inline bool is_transient(const Error& error) {
    return error.cause() == Cause::timeout || error.cause() == Cause::link_lost;
}

/// Connects those that need it, side by side. One error names every one that failed.
Task<> connect_all(const Instruments& instruments, InstrumentSet except = {});

}  // namespace lightbench::daemon

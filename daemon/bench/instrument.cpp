#include "daemon/bench/instrument.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "drivers/remote/process.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::daemon {
namespace {

using Failures = std::vector<Error>;

Task<> try_to_connect(Instrument& instrument, std::shared_ptr<Failures> failures) {
    try {
        co_await instrument.connect();
    } catch (const Error& error) {
        failures->push_back(error.at(instrument.options().place()));
    }
}

/// A source whose replies are lost may still obey, and each attempt to connect keeps its watchdog from firing.
Task<drivers::Identity> connect_or_turn_off(drivers::Device& device) {
    std::exception_ptr silence;
    try {
        co_return co_await device.connect();
    } catch (const Error& error) {
        // Only a device on a link knows its parts before it has answered.
        const bool is_linked = dynamic_cast<drivers::LinkedDevice*>(&device) != nullptr;
        if (error.cause() != Cause::timeout || !is_linked || device.parts().source == nullptr) throw;
        silence = std::current_exception();
    }
    try {
        co_await device.parts().source->set_lit(false);
    } catch (const Error& error) {
        if (error.cause() == Cause::cancelled) throw;
    }
    std::rethrow_exception(silence);
}

}  // namespace

Instrument::Instrument(const drivers::DeviceEntry& entry, drivers::Context& context)
    : shots{Turnstile(context.executor)},
      entry_(entry),
      driver_(drivers::driver_of(entry)),
      device_(entry.options.blame([&] { return driver_.make(entry_, context); })),
      connecting_(context.executor) {}

std::string Instrument::features() const {
    const auto node = options().find("features");
    if (!node) return {};
    std::set<std::string> sorted;
    for (const auto& [name, value] : node->entries()) {
        if (!name.starts_with("Gev") && !name.starts_with("DeviceLink")) sorted.insert(name + " " + value.text());
    }
    return fmt::format("{}", fmt::join(sorted, ", "));
}

Task<> Instrument::connect() {
    const auto* served = dynamic_cast<const drivers::remote::Restartable*>(device_.get());
    if (served != nullptr && served->lost_its_process()) connected_ = false;
    if (connected_) co_return;
    const auto turn = co_await connecting_.enter();
    if (connected_) co_return;
    drivers::Identity found;
    try {
        found = co_await call(connect_or_turn_off(*device_));
    } catch (const Error& error) {
        // A device that is plugged in again appears a moment before udev lets anyone open it.
        if (known_ && error.cause() == Cause::denied) throw Error(Cause::link_lost, error.problem(), error.remedy());
        throw;
    }
    if (known_ && (found.serial != identity_.serial || found.model != identity_.model)) {
        throw Error(Cause::instrument,
                    fmt::format("{}: {} {} now answers in place of {} {}", name(), found.model, found.serial,
                                identity_.model, identity_.serial),
                    "Check the cables, or restart the daemon to use the new instrument");
    }
    if (!known_) {
        identity_ = found;
        parts_ = device_->parts();
        if (parts_.camera != nullptr) exposure = parts_.camera->usual_exposure();
        if (parts_.array != nullptr) exposure = parts_.array->array_format().usual_exposure;
    }
    known_ = connected_ = true;
}

void Instrument::fail(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const drivers::NoReading& absent) {
        throw drivers::NoReading(name() + ": " + absent.problem(), absent.remedy());
    } catch (...) {
        fail(to_error(failure));
    }
}

void Instrument::fail(const Error& error) {
    if (is_transient(error)) connected_ = false;
    throw error.problem().starts_with(name() + ":") ? error : error.about(name());
}

Task<> connect_all(const Instruments& instruments, InstrumentSet except) {
    const auto failures = std::make_shared<Failures>();
    std::vector<Task<>> tasks;
    tasks.reserve(instruments.size());
    for (const auto& instrument : instruments) {
        if (!except.contains(instrument.get())) tasks.push_back(try_to_connect(*instrument, failures));
    }
    co_await together(std::move(tasks));
    if (failures->empty()) co_return;
    const Error& first = failures->front();
    std::string problem = first.problem();
    for (std::size_t index = 1; index < failures->size(); ++index) problem += "; " + (*failures)[index].problem();
    throw Error(first.cause(), problem, first.remedy(), first.place());
}

}  // namespace lightbench::daemon

#include "daemon/safety/switch_off.hpp"

#include <array>

#include "daemon/log.hpp"

namespace lightbench::daemon {

Task<> switch_off(Instrument& instrument) {
    const std::array<drivers::LightGate*, 2> gates{instrument.parts().shutter, instrument.parts().source};
    std::exception_ptr failure;
    for (drivers::LightGate* gate : gates) {
        try {
            if (gate != nullptr) co_await instrument.call(gate->set_lit(false));
        } catch (const Error&) {
            failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
    drivers::TunableFilter* filter = instrument.parts().filter;
    if (filter == nullptr || !filter->can_block() || gates[0] != nullptr || gates[1] != nullptr) co_return;
    co_await instrument.call(filter->set_passing(false));
    if (co_await instrument.call(filter->passing()))
        throw Error(Cause::instrument, instrument.name() + ": RF stays on");
}

void warn_of_light(const Error& failure) {
    log_alarm("LIGHT MAY STILL BE ON: turn it off by hand. " + failure.problem());
}

}  // namespace lightbench::daemon

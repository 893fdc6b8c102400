#include "daemon/bench/logged_readings.hpp"

namespace lightbench::daemon {

std::vector<LoggedReading> read_logged_readings(const Catalog& catalog, const std::optional<yaml::Node>& log) {
    std::vector<LoggedReading> logged;
    if (!log) return logged;
    for (const auto& [name, interval] : log->entries()) {
        const Parameter& parameter = catalog.at(name, interval);
        if (!parameter.read || parameter.instrument == nullptr)
            interval.fail(name + " is not read from an instrument", "'lightbench devices' shows what can be read");
        logged.push_back({&parameter, interval.as<Duration>()});
        if (logged.back().interval < 10_ms)
            interval.fail("a logged reading is taken at most every 10 ms", "Give an interval such as 30 s");
    }
    return logged;
}

InstrumentSet passive_instruments(const Catalog& catalog, const std::vector<LoggedReading>& logged) {
    InstrumentSet passive;
    for (const LoggedReading& reading : logged) {
        const drivers::Parts& parts = reading.parameter->instrument->parts();
        if (parts.source == nullptr && parts.shutter == nullptr && parts.filter == nullptr && parts.camera == nullptr &&
            parts.projector == nullptr && parts.axes.empty())
            passive.insert(reading.parameter->instrument);
    }
    for (const Parameter& selector : catalog.all()) {
        for (const Parameter::Option& option : selector.options) {
            for (const Assignment& setting : option.settings) passive.erase(setting.parameter->instrument);
        }
    }
    return passive;
}

}  // namespace lightbench::daemon

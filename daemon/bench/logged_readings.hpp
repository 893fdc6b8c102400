#pragma once

#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// An entry of a bench file's `log`: something slow that is read beside every run.
struct LoggedReading {
    const Parameter* parameter;
    Duration interval;
};

std::vector<LoggedReading> read_logged_readings(const Catalog& catalog, const std::optional<yaml::Node>& log);

/// Those of the logged instruments that have no part in the light, the motion or the frames, nor in any selector.
InstrumentSet passive_instruments(const Catalog& catalog, const std::vector<LoggedReading>& logged);

}  // namespace lightbench::daemon

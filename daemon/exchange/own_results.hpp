#pragma once

#include <set>

#include "daemon/exchange/derived_run.hpp"

namespace lightbench::daemon::exchange {

/// Adds the analyses of a stored run's `results`, with any `more`, which stay among its files. `derived.run` is still
/// the stored one. False if there are none.
bool add_own_results(store::Reader& reader, DerivedRun& derived, const std::optional<File>& more);

/// The keys of the `results` of a stored run.
std::set<std::string> own_result_names(store::Reader& reader, const store::Run& run);

}  // namespace lightbench::daemon::exchange

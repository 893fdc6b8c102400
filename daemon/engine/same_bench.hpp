#pragma once

#include "daemon/plan/plan.hpp"

// A run is resumed only on the bench that it began on.
namespace lightbench::daemon {

/// The refusal to resume. `change` says what differs.
Error other_bench(const store::Run& run, const std::string& change);

void require_same_bench(store::Reader& reader, const store::Run& run, const Bench& bench);
/// A new choice of a selector is harmless, unless a `*` in the sweep takes it in.
void require_same_choices(const store::Run& run, const Plan& plan);

}  // namespace lightbench::daemon

#pragma once

#include <source_location>

// The state of the bench and the engine has no locks, so only the loop may touch it. These checks stay in release
// builds, where each costs one read of a thread-local flag. A breach ends the process, which is safer than going on
// with a race: the guardian turns the light off, and the run can be resumed.
namespace lightbench::daemon {

void mark_as_loop_thread();

void assert_on_loop(std::source_location caller = std::source_location::current());
/// For calls that block until the loop has done something, which on the loop would never return.
void assert_off_loop(std::source_location caller = std::source_location::current());

}  // namespace lightbench::daemon

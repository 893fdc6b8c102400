#include "daemon/loop_thread.hpp"

#include <cstdio>
#include <cstdlib>

namespace lightbench::daemon {
namespace {

thread_local bool is_loop_thread = false;

[[noreturn]] void report_breach(const std::source_location& caller, const char* where) {
    std::fprintf(stderr, "internal error: %s was called %s the loop\n", caller.function_name(), where);
    std::abort();
}

}  // namespace

void mark_as_loop_thread() { is_loop_thread = true; }

void assert_on_loop(std::source_location caller) {
    if (!is_loop_thread) report_breach(caller, "off");
}

void assert_off_loop(std::source_location caller) {
    if (is_loop_thread) report_breach(caller, "on");
}

}  // namespace lightbench::daemon

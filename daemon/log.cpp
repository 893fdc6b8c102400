#include "daemon/log.hpp"

#include <fcntl.h>
#include <spdlog/async.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "common/descriptor.hpp"

namespace lightbench::daemon {

void start_log(bool quiet) {
    // A terminal or pipe that nobody reads must not block the loop that turns the light off.
    spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>("lightbenchd"));
    spdlog::set_level(quiet ? spdlog::level::critical : spdlog::level::info);
}

void finish_log() {
    const auto pool = spdlog::thread_pool();
    if (!pool) return;
    // A line is written only after it has left the queue, so another is sent behind it.
    spdlog::default_logger()->flush();
    for (int wait = 0; wait < 1000 && pool->queue_size() > 0; ++wait)
        std::this_thread::sleep_for(std::chrono::microseconds(200));
}

void let_go_of_pipe() {
    if (!std::filesystem::is_fifo("/dev/stderr")) return;
    finish_log();
    ::dup2(Descriptor::open("/dev/null", O_WRONLY).get(), STDERR_FILENO);
}

void log_info(std::string_view message) { spdlog::info(message); }
void log_warning(std::string_view message) { spdlog::warn(message); }
void log_alarm(std::string_view message) { spdlog::critical(message); }

}  // namespace lightbench::daemon

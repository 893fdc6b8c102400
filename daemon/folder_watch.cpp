#include "daemon/folder_watch.hpp"

#include <sys/stat.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace lightbench::daemon {
namespace {

constexpr auto look_interval = std::chrono::milliseconds(50);

/// Zeros if there is no such file.
std::pair<dev_t, ino_t> file_at(const std::filesystem::path& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    return {status.st_dev, status.st_ino};
}

}  // namespace

std::jthread watch_for_loss(const std::filesystem::path& path, std::function<void()> on_loss) {
    return std::jthread([path, file = file_at(path), on_loss = std::move(on_loss)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any ended;
        while (!ended.wait_for(lock, stop, look_interval, [&] { return stop.stop_requested(); })) {
            if (file_at(path) != file) return on_loss();
        }
    });
}

}  // namespace lightbench::daemon

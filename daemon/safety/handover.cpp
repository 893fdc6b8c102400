#include "daemon/safety/handover.hpp"

#include <fcntl.h>

#include <chrono>
#include <thread>

namespace lightbench::daemon {
namespace {

/// Of the folder's lock file, whose first byte is the daemon's own lock.
enum class Byte : off_t { ports = 1, starting = 2 };

void set_lock(const Descriptor& file, Byte byte, short type) {
    struct flock lock{.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(byte), .l_len = 1};
    ::fcntl(file.get(), F_OFD_SETLK, &lock);
}

bool is_held_by_another(const Descriptor& file, Byte byte) {
    struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(byte), .l_len = 1};
    return ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

Handover::Handover(const std::filesystem::path& data) : file_(::open((data / "lock").c_str(), O_RDONLY | O_CLOEXEC)) {}

void Handover::ask_for_ports() const {
    set_lock(file_, Byte::starting, F_RDLCK);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    while (is_held_by_another(file_, Byte::ports) && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void Handover::hold_ports() const { set_lock(file_, Byte::ports, F_RDLCK); }

void Handover::release_ports() const { set_lock(file_, Byte::ports, F_UNLCK); }

bool Handover::daemon_is_starting() const { return is_held_by_another(file_, Byte::starting); }

}  // namespace lightbench::daemon

#include "daemon/folder_lock.hpp"

#include <fcntl.h>

#include <thread>

#include "common/error.hpp"

namespace lightbench::daemon {
namespace {

constexpr auto retry_interval = std::chrono::milliseconds(5);

struct flock byte_of(FolderLock::Role role) {
    return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(role), .l_len = 1};
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder, Role role) {
    std::error_code code;
    std::filesystem::create_directories(folder, code);
    errno = code.value();
    if (code) throw os_error(Cause::storage, "cannot make " + folder.string(), "Choose another folder with --data");
    file_ = Descriptor::open(folder / "lock", O_RDWR | O_CREAT);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(role == Role::daemon ? 3 : 15);
    for (struct flock lock = byte_of(role); ::fcntl(file_.get(), F_OFD_SETLK, &lock) != 0;
         std::this_thread::sleep_for(retry_interval)) {
        if (errno != EAGAIN && errno != EACCES)
            throw os_error(Cause::storage, "cannot lock " + folder.string(), "Use a local disk");
        if (std::chrono::steady_clock::now() < deadline) continue;
        if (role == Role::daemon)
            throw Error(Cause::busy, "another daemon is using " + folder.string(), "Use that one, or stop it first");
        throw Error(Cause::busy, "the guardian of an earlier daemon is still trying to turn the light off",
                    "Turn it off by hand, and try again");
    }
}

bool FolderLock::is_held(const std::filesystem::path& folder, Role role) {
    const Descriptor file(::open((folder / "lock").c_str(), O_RDWR | O_CLOEXEC));
    struct flock lock = byte_of(role);
    return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace lightbench::daemon

#include "daemon/folder_lock.hpp"

#include <fcntl.h>

#include <thread>

#include "common/error.hpp"

namespace lightbench::daemon {
namespace {

constexpr auto retry_interval = std::chrono::milliseconds(5);

constexpr struct flock first_byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder) {
    std::error_code code;
    std::filesystem::create_directories(folder, code);
    errno = code.value();
    if (code) throw os_error(Cause::storage, "cannot make " + folder.string(), "Choose another folder with --data");
    file_ = Descriptor::open(folder / "lock", O_RDWR | O_CREAT);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    for (struct flock lock = first_byte; ::fcntl(file_.get(), F_OFD_SETLK, &lock) != 0;
         std::this_thread::sleep_for(retry_interval)) {
        if (errno != EAGAIN && errno != EACCES)
            throw os_error(Cause::storage, "cannot lock " + folder.string(), "Use a local disk");
        if (std::chrono::steady_clock::now() < deadline) continue;
        throw Error(Cause::busy, "another daemon is using " + folder.string(), "Use that one, or stop it first");
    }
}

bool FolderLock::is_held(const std::filesystem::path& folder) {
    const Descriptor file(::open((folder / "lock").c_str(), O_RDWR | O_CLOEXEC));
    struct flock lock = first_byte;
    return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace lightbench::daemon

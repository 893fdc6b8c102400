#include "common/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/error.hpp"

namespace lightbench {

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open(const std::filesystem::path& path, int flags, int mode) {
    Descriptor opened(::open(path.c_str(), flags | O_CLOEXEC, mode));
    if (!opened) throw os_error(Cause::storage, "cannot open " + path.string(), "Check the path and its permissions");
    return opened;
}

void Descriptor::write_all(std::string_view bytes, const std::filesystem::path& name) const {
    while (!bytes.empty()) {
        const auto written = ::write(number_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) throw os_error(Cause::storage, "cannot write " + name.string());
        if (written > 0) bytes.remove_prefix(written);
    }
}

SocketPath::SocketPath(const std::filesystem::path& path)
    : folder_(Descriptor::open(std::filesystem::absolute(path).parent_path(), O_PATH | O_DIRECTORY)),
      short_path_("/proc/self/fd/" + std::to_string(folder_.get()) + "/" + path.filename().string()) {}

}  // namespace lightbench

#pragma once

#include <filesystem>
#include <optional>

#include "common/descriptor.hpp"
#include "common/units.hpp"

// A driver's process must outlive a daemon that is killed, so that the guardian can turn its light off, and yet must
// not stay for ever with a port in its hands. So its parent is a small process of its own, the keeper.
namespace lightbench::drivers::remote {

/// A driver that hangs is killed this long after it was asked to end.
inline constexpr Duration time_to_end_a_hang = 2_s;

/// The locks on the file SOCKET.lock, which say who is present. Each ends with its process, however that ends.
class ProcessLocks {
public:
    enum class Party { users, keeper, driver };

    explicit ProcessLocks(const std::filesystem::path& socket);

    /// For a daemon or a guardian: the driver stays while this object lives. False while one is being ended.
    bool join() const;
    /// False if anyone else has that lock.
    bool take(Party party) const;
    /// The process id of the keeper or the driver.
    std::optional<int> process_of(Party party) const;
    int descriptor() const { return file_.get(); }

private:
    Descriptor file_;
};

/// Has a keeper end its driver, which hangs.
void report_hang(int keeper);

/// The keeper's own life. It runs `command`, which ends with a null, in `folder`. It exits once that and all its
/// children have ended: by themselves, for want of users, or after `report_hang`. The process must have one thread.
/// It returns the exit status if it starts nothing.
int keep(const std::filesystem::path& folder, const std::filesystem::path& socket, char** command);

}  // namespace lightbench::drivers::remote

#pragma once

#include <atomic>

#include "drivers/registry.hpp"
#include "drivers/remote/keeper.hpp"

namespace lightbench::drivers::remote {

/// A device whose server may be replaced while its link seems sound, since other devices share that server.
class Restartable {
public:
    virtual ~Restartable() = default;
    /// The process that it connected to has gone, and with it whatever had been set.
    virtual bool lost_its_process() const = 0;
};

/// The server that an entry's `command` starts. It is shared by all devices with that entry's address, and stays for
/// as long as this object does.
class DriverProcess {
public:
    struct Command {
        std::string entry;  ///< The device that has it.
        std::vector<std::string> words;
        std::filesystem::path folder;
        std::filesystem::path socket;
        Duration start_timeout;
    };

    /// Null if no entry of the bench file has both this entry's address and a `command`. It starts nothing.
    static std::shared_ptr<DriverProcess> of(const DeviceEntry& entry, Context& context);
    explicit DriverProcess(Command command) : command_(std::move(command)) {}

    Duration start_timeout() const { return command_.start_timeout; }
    /// For a command that comes from no bench file of the user's choice. `start` then only holds what runs already.
    void forbid_starts() { may_start_ = false; }
    /// Tells one start from the next. Empty where the server was started by hand, is being ended, or is gone.
    std::optional<int> instance() const;

    /// Keeps a process that runs from ending with its daemon. False while one is being ended.
    bool hold();
    /// Returns once something listens on the socket, which may be a server that was started by hand.
    Task<> start(std::string device);

    /// One late call may be the instrument's fault. If the device is late again before that call has worked, it hangs.
    void note_timeout(const std::string& device, const std::string& call, Duration began);
    void note_answer(const std::string& device, const std::string& call);
    /// Ends the process, so that the next `start` makes a new one.
    void end_as_hung();

private:
    struct Launch {
        Duration began;
        std::uintmax_t log_size;
        std::shared_ptr<std::atomic<bool>> has_ended;
    };
    struct Failure {
        std::string problem;
        Duration until;  ///< No new start is tried before this.
    };
    struct LateCall {
        std::string call;
        Duration ended;
    };

    bool is_ending();
    bool advance();
    void launch();
    void fail(std::string problem);
    std::filesystem::path log() const { return command_.socket.string() + ".log"; }

    Command command_;
    bool may_start_ = true;
    std::optional<ProcessLocks> locks_;
    std::optional<Launch> launch_;  ///< Until it serves or fails.
    std::optional<Failure> failure_;
    Duration pause_;
    std::optional<int> keeper_of_hung_;
    std::optional<Duration> orphan_seen_;
    std::map<std::string, LateCall> late_;  ///< By device.
};

}  // namespace lightbench::drivers::remote

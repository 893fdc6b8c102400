#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <stop_token>

#include "daemon/analysis/observation.hpp"

// Where the analyses that call a user's function meet the clients that serve one. Everything here is thread-safe.
namespace lightbench::daemon {

struct FunctionCall {
    std::int64_t id = 0;
    std::string function;
    std::int64_t point = 0;
    std::vector<std::pair<store::Column, store::Cell>> values;
    std::vector<Capture> captures;
};

struct FunctionAnswer {
    struct Value {
        std::vector<double> numbers;
        std::string unit;
    };

    std::string error;
    std::map<std::string, Value> values;
};

/// One client's stream. A caller never waits for the client to read, so a frozen client cannot hold it up.
class FunctionServer : public std::enable_shared_from_this<FunctionServer> {
public:
    using Deadline = std::chrono::steady_clock::time_point;
    /// The verdict on an offer, or a call.
    using Outgoing = std::variant<std::string, FunctionCall>;

    explicit FunctionServer(std::string client) : client_(std::move(client)) {}

    /// Null if no client serves the function.
    static std::shared_ptr<FunctionServer> serving(const std::string& function);

    /// Sends a call, and returns its id.
    std::int64_t begin(FunctionCall call);
    /// No value at the deadline or at a stop. Throws if the client has gone.
    std::optional<FunctionAnswer> await(std::int64_t id, Deadline deadline, const std::stop_token& stop = {});
    /// Its answer is no longer wanted.
    void abandon(std::int64_t id);

    // For the stream.

    void offer(const std::string& function, bool takes_frames);
    void answer(std::int64_t id, FunctionAnswer answer);
    /// Blocks until there is something to send. No value once it is closed.
    std::optional<Outgoing> next();
    void close();

private:
    const std::string client_;
    std::atomic<bool> is_overdue_ = false;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::map<std::string, bool> takes_frames_;
    std::deque<Outgoing> outgoing_;
    std::map<std::int64_t, std::optional<FunctionAnswer>> awaited_;
    std::int64_t last_id_ = 0;
    bool is_closed_ = false;
};

}  // namespace lightbench::daemon

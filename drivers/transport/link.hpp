#pragma once

#include "drivers/transport/transport.hpp"

namespace lightbench::drivers {

using Priority = Turnstile::Priority;

/// What a link must know of the bytes that it carries.
struct Protocol {
    std::string name;
    SerialLine line;
    /// Removes the first whole message from `received`, with any noise before it.
    std::optional<std::string> (*take_message)(std::string& received) = nullptr;
    /// Where replies carry no number: a harmless query, whose answer is like no other. Once a reply has gone missing,
    /// everything up to that answer is dropped, so that a late reply is never taken for a later request's.
    std::string fence;
    std::function<bool(std::string_view message)> answers_fence;
    Duration patience = 500_ms;  ///< For one reply.
};

enum class Verdict { unrelated, answer, ask_again };

struct Request {
    std::string what;  ///< For messages: "there was no answer to `what`".
    std::string bytes;
    std::function<Verdict(std::string_view message)> judge;  ///< Empty if no reply is due.
    Priority priority = Priority::normal;
    std::function<void()> before_sending;   ///< Throws if the request is no longer wanted.
    Duration working_time;                  ///< Waited on top of the protocol's patience.
    bool repeatable = true;                 ///< False for a toggle.
    std::string reminder;                   ///< Sent every `reminder_interval` until the reply comes.
    bool more_may_follow = false;           ///< The answer is only the first of an unknown number of messages.
    std::function<std::string()> preamble;  ///< Goes before the bytes, each time that they are sent.
    Duration quiet_time;                    ///< The link is silent for this long before they are.
};

inline constexpr Duration reminder_interval = 150_ms;

/// Requests and replies over one transport, for any number of tasks and devices. A request with no reply is repeated.
/// An urgent one goes ahead of those that wait, and of one whose reply is overdue.
class Link : public std::enable_shared_from_this<Link> {
public:
    Link(const Executor& executor, std::unique_ptr<Transport> transport, Protocol protocol, std::string port);

    /// Opens the transport unless it is open and sound. Gives the answer to the fence, if the protocol has one.
    Task<std::string> connect();
    /// Gives the answer. The request may be the fence itself.
    Task<std::string> ask(Request request);
    /// Waits for a message that nobody asked for, until `arrived` holds or `limit` has passed. It gives way to
    /// requests.
    Task<> listen(std::function<bool()> arrived, Duration limit);
    /// `observer` sees every message.
    void observe(std::function<void(std::string_view)> observer) { observer_ = std::move(observer); }

    /// Counts up, for protocols that number their requests.
    std::uint64_t next_number() { return numbers_given_++; }
    const std::string& port() const { return port_; }
    const Protocol& protocol() const { return protocol_; }

private:
    struct Waiting {
        int normal = 0;
        int urgent = 0;
        int urgent_unanswered = 0;  ///< Also counts the one that has its turn.
    };

    Task<Turnstile::Turn> enter(Priority priority);
    Task<> reopen_if_unsound();
    Task<> write(std::string bytes);
    Task<> receive(Duration limit);
    std::optional<std::string> take_message();
    Task<> drain();
    Task<std::optional<std::string>> next_message(Duration deadline, Priority priority);
    Task<std::optional<std::string>> regain_step(Priority priority);
    Task<std::optional<std::string>> try_once(const Request& request, bool first);
    bool overtaken(Priority priority) const { return priority == Priority::normal && waiting_->urgent > 0; }
    Error silence(const std::string& what);

    std::unique_ptr<Transport> transport_;
    Protocol protocol_;
    std::string port_;
    Turnstile turnstile_;
    std::shared_ptr<Waiting> waiting_ = std::make_shared<Waiting>();
    std::function<void(std::string_view)> observer_;
    std::string received_;
    Duration last_sent_;
    Duration last_heard_;
    Duration last_looked_;  ///< When the last read began.
    bool open_ = false;
    bool silent_ = false;  ///< The last request went unanswered. Opening a port again can cure that.
    bool in_step_ = false;
    int fences_owed_ = 0;
    std::uint64_t numbers_given_ = 0;
};

}  // namespace lightbench::drivers

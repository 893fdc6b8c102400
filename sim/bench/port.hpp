#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <random>

#include "common/descriptor.hpp"
#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// Strikes the next `count` messages, and then each with probability `chance`.
struct Fault {
    enum class Kind {
        delay,    ///< A reply comes after `time`, and later ones wait behind it.
        split,    ///< A reply comes a byte at a time.
        drop,     ///< A reply is lost.
        corrupt,  ///< One bit of a reply is flipped.
        nul,      ///< A NUL follows a reply.
        deaf,     ///< What the host wrote is lost.
    };

    std::int64_t count = 0;
    double chance = 0;
    Duration time;
};

/// How long a link takes over its bytes.
struct LinkTiming {
    double scale = 0;  ///< Of the real times.
    /// A USB adapter hands over what it has collected only this often.
    Duration latency;
};

/// The cable between a host and an emulator: a pseudo-terminal, or a TCP port on loopback.
class Port {
public:
    /// A pseudo-terminal gets a link at `link`, unless that is empty.
    Port(Loop& loop, Emulator& emulator, bool tcp, LinkTiming timing, std::filesystem::path link, std::uint64_t seed,
         std::function<void(std::string_view rule)> breach);

    /// What a bench file's `port` must say.
    const std::string& name() const { return name_; }
    void send(std::string reply);

    void plug();
    void unplug();
    void inject(Fault::Kind kind, Fault fault) { faults_[kind] = fault; }
    void heal() { faults_.clear(); }
    /// How many messages faults have struck.
    std::int64_t struck() const { return struck_; }

private:
    void open_terminal();
    void listen();
    void watch(Descriptor descriptor);
    void receive();
    void pass_on();
    Duration time_on_wire(std::size_t bytes) const;
    void check_baud();
    bool strikes(Fault::Kind kind);
    void flush();

    Loop& loop_;
    Emulator& emulator_;
    bool tcp_;
    LinkTiming timing_;
    std::filesystem::path link_;
    std::mt19937_64 random_;
    std::function<void(std::string_view)> breach_;
    std::string name_;
    std::uint16_t tcp_port_ = 0;
    std::map<Fault::Kind, Fault> faults_;
    std::int64_t struck_ = 0;
    bool wrong_baud_ = false;
    // With the time at which each is due.
    std::deque<std::pair<Duration, std::string>> incoming_;
    std::deque<std::pair<Duration, std::string>> outgoing_;
    Duration sending_until_;
    Descriptor listener_;
    Descriptor far_end_;  ///< Held open, so that the terminal outlives its clients.
    Descriptor wire_;
    Loop::Handle accepting_;
    Loop::Handle reading_;
    Loop::Handle passing_on_;
    Loop::Handle flushing_;
};

}  // namespace lightbench::virtual_bench

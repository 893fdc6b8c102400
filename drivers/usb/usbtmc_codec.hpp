#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// The bulk messages of the USB Test and Measurement Class.
namespace lightbench::drivers::usbtmc {

/// A whole message to the instrument.
std::string message(std::uint8_t tag, std::string_view text);

/// Has the instrument send at most `most` bytes of its reply.
std::string reply_request(std::uint8_t tag, std::uint32_t most);

struct Reply {
    enum class State { partial, foreign, whole };
    State state = State::partial;
    std::string text;
    bool ends_message = false;
};

/// What has arrived of the transfer that answers a `reply_request`. It is foreign if it answers no such request.
Reply parse_reply(std::string_view transfer, std::uint8_t tag, std::uint32_t most);

}  // namespace lightbench::drivers::usbtmc

#pragma once

#include <optional>

#include "drivers/bytes_codec.hpp"

/// Thorlabs APT, as in issue 28 of its Host-Controller Communications Protocol.
namespace lightbench::drivers::apt {

/// A "set" message is followed by its request, and then by the reply to that.
enum class Id : std::uint16_t {
    request_info = 0x0005,
    info = 0x0006,
    start_updates = 0x0011,
    stop_updates = 0x0012,
    no_flash_programming = 0x0018,
    request_bay = 0x0060,
    bay = 0x0061,
    fault = 0x0080,
    fault_text = 0x0081,
    set_enable = 0x0210,
    set_position = 0x0410,
    request_position = 0x0411,
    set_velocity = 0x0413,
    set_limit_switches = 0x0423,
    set_current = 0x0426,
    request_status_bits = 0x0429,
    set_backlash = 0x043A,
    set_homing = 0x0440,
    home = 0x0443,
    homed = 0x0444,
    move_relative = 0x0448,
    move_absolute = 0x0453,
    move_completed = 0x0464,
    stop = 0x0465,
    stopped = 0x0466,
    jog = 0x046A,
    request_stepper_status = 0x0480,
    request_servo_status = 0x0490,
    keep_alive = 0x0492,
    set_servo_gains = 0x04A0,
    set_solenoid_mode = 0x04C0,
    set_solenoid = 0x04CB,
    set_bow_index = 0x04F4,
    set_actuator = 0x04FE,
    set_stepper_loop = 0x0529,
    set_piezo_loop = 0x0640,
    set_piezo_voltage = 0x0643,
    set_piezo_position = 0x0646,
    request_piezo_travel = 0x0650,
    zero_piezo = 0x0658,
    request_piezo_bits = 0x065B,
    request_piezo_status = 0x0660,
    piezo_keep_alive = 0x0662,
    set_piezo_limit = 0x0680,
    set_cube_piezo_limit = 0x07D4,
};

constexpr Id next(Id id) { return static_cast<Id>(static_cast<std::uint16_t>(id) + 1); }

inline constexpr std::uint8_t host = 0x01;
inline constexpr std::uint8_t rack = 0x11;
inline constexpr std::uint8_t first_bay = 0x21;
inline constexpr std::uint8_t single_unit = 0x50;

namespace status {
inline constexpr std::uint32_t hard_limits = 0x3;
inline constexpr std::uint32_t moving = 0x30;  ///< One bit for each direction.
inline constexpr std::uint32_t homing = 0x200;
inline constexpr std::uint32_t homed = 0x400;
}  // namespace status

/// By a motor's status bits. The bits for jogging can stay set at rest, so they do not count. Nor do the bits for both
/// directions at once, after a message that ends the move: a real K10CR1 sends those.
constexpr bool is_busy(std::uint32_t bits, bool has_ended) {
    const std::uint32_t directions = bits & status::moving;
    return (bits & status::homing) != 0 || (directions != 0 && (directions != status::moving || !has_ended));
}

/// It has either two parameters or data.
struct Message {
    Id id;
    std::uint8_t destination = 0;
    std::uint8_t source = host;
    std::uint8_t first = 0;
    std::uint8_t second = 0;
    std::string data;

    bool operator==(const Message&) const = default;
};

/// For channel 1, which is the only one of a unit or a bay.
Message short_message(Id id, std::uint8_t destination, std::uint8_t second = 0);
Message long_message(Id id, std::uint8_t destination, std::string_view after_channel);

std::string encode(const Message& message);
/// Removes the first message, dropping bytes until a header is plausible.
std::optional<std::string> take_message(std::string& received);
/// Of what `take_message` gave.
Message decode(std::string_view bytes);
std::string describe(std::string_view bytes);

struct Info {
    std::uint32_t serial = 0;
    std::string model;
    std::string firmware;
    int hardware = 0;
};
Info info_of(const Message& message);
/// What a fault message says, or no value for any other message.
std::optional<std::string> fault_of(const Message& message);

}  // namespace lightbench::drivers::apt

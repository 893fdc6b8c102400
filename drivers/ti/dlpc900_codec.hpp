#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The USB packets of TI's DLPC900, from its programmer's guide, DLPU018.
namespace lightbench::drivers::dlpc900 {

enum class Command : std::uint16_t {
    error_code = 0x0100,
    idle = 0x0201,
    versions = 0x0205,
    hardware_type = 0x0206,
    park = 0x0609,
    hardware_status = 0x1A0A,
    main_status = 0x1A0C,
    display_mode = 0x1A1B,
    trigger_out_1 = 0x1A1D,
    trigger_out_2 = 0x1A1E,
    run_control = 0x1A24,
    begin_left_image = 0x1A2A,
    left_image_data = 0x1A2B,
    begin_right_image = 0x1A2C,
    right_image_data = 0x1A2D,
    invert = 0x1A30,
    configure_table = 0x1A31,
    table_entry = 0x1A34,
};

std::string name_of(Command command);

/// A packet's flags.
enum class Access : std::uint8_t { write_unanswered = 0x00, write = 0x40, read = 0xC0 };

inline constexpr std::size_t report_size = 64;
inline constexpr std::size_t longest_chunk = 504;

/// Padded to whole reports.
std::string request(Access access, std::uint8_t sequence, Command command, std::string_view data);

struct Reply {
    bool failed = false;
    std::uint8_t sequence = 0;
    std::string data;
};

/// Removes the first whole reply, and the padding before it.
std::optional<std::string> take_reply(std::string& received);
Reply parse_reply(std::string_view message);

/// One binary pattern of a sequence. Pattern k is bit k mod 24 of image k / 24.
struct Entry {
    int index = 0;
    int exposure_us = 0;
    int dark_us = 0;
    bool clear_after = false;
    bool waits_for_trigger = false;

    bool operator==(const Entry&) const = default;
};

std::string encode(const Entry& entry);

std::string_view error_text(int code);

/// Removes the first whole request or reply of a wire log, and gives it in words.
std::optional<std::string> take_described(std::string& stream, bool from_host);

}  // namespace lightbench::drivers::dlpc900

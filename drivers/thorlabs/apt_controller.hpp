#pragma once

#include "drivers/thorlabs/apt_codec.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::drivers::thorlabs {

/// One number in a block of parameters.
struct AptField {
    std::int64_t value = 0;
    int width = 2;
    double slack = 0;  ///< By which the controller may hold another.

    bool operator==(const AptField&) const = default;

    /// Four bytes that the controller may round, by up to a hundredth.
    static AptField rounded(double value);
    /// A number that has no effect here, and that some controllers replace with their own.
    static AptField unused(int width) { return {0, width, unbounded.high}; }
};
using AptBlock = std::vector<AptField>;

std::string bytes_of(const AptBlock& block);
/// Whether a read-back agrees with `block`.
bool holds(std::string_view data, const AptBlock& block);

/// A single unit, or one bay of a rack.
class AptChannel {
public:
    /// What the channel has said unasked.
    struct News {
        int endings = 0;  ///< Of moves, however they ended.
        /// The counter, if the last of those was a move that left the motor homed and at rest.
        std::optional<std::int32_t> completed_at;
        std::optional<std::string> fault;
        bool reads_disabled = false;  ///< It still did after being enabled.
    };

    AptChannel(std::shared_ptr<Link> link, std::uint8_t address, std::optional<apt::Id> keep_alive,
               std::shared_ptr<News> news)
        : link_(std::move(link)), address_(address), keep_alive_(keep_alive), news_(std::move(news)) {}

    /// APT acknowledges no command. With no data, the message is a short one with `second` as its parameter.
    Task<> send(apt::Id id, std::string data, std::uint8_t second = 0, Priority priority = Priority::normal,
                std::function<void()> before_sending = {}) const;
    /// Gives the reply's data after the channel number, at least `size` bytes; of a short reply, its second parameter.
    Task<std::string> query(apt::Id request, std::size_t size, Priority priority = Priority::normal) const;
    Task<std::uint32_t> status_bits(Priority priority = Priority::normal) const;
    /// Sets a parameter block and reads it back.
    Task<> configure(apt::Id set, AptBlock block) const;
    /// Some units always read as disabled, so that is no error. One that really is fails its first move.
    Task<> enable() const;
    Task<> name_actuator(std::uint8_t type) const;
    /// Until a move has ended since `endings` was read, or `limit` has passed.
    Task<> await_ending(int endings, Duration limit) const;

    News& news() const { return *news_; }

private:
    std::shared_ptr<Link> link_;
    std::uint8_t address_;
    std::optional<apt::Id> keep_alive_;
    std::shared_ptr<News> news_;
};

/// Long enough for a query that a controller knows. See `if_answered`.
inline constexpr Duration apt_reply_time = 300_ms;

/// Asks whatever controller is on the entry's port.
Task<apt::Info> apt_info(DeviceEntry entry, Context context, bool is_rack);

struct AptModel {
    std::string name;
    std::uint32_t serial_prefix;
    bool is_rack = false;
    std::optional<apt::Id> keep_alive = apt::Id::keep_alive;  ///< No value for a unit that reports nothing unasked.
    int least_hardware = 0;                                   ///< Older versions count in other steps.
};

/// What all APT controllers share: the link, the identity, and the channels that are fitted.
class AptController : public LinkedDevice {
protected:
    AptController(const DeviceEntry& entry, Context& context, AptModel model);

    /// By bay, from 0, with their start-up messages sent.
    Task<std::map<int, AptChannel>> open_channels();
    /// Known once it has answered.
    const std::string& serial() const { return serial_; }

private:
    Task<Identity> identify() override;

    AptModel model_;
    std::string serial_;
    std::shared_ptr<Link> link_;
    std::shared_ptr<std::array<AptChannel::News, 3>> news_ = std::make_shared<std::array<AptChannel::News, 3>>();
};

}  // namespace lightbench::drivers::thorlabs

#include "drivers/thorlabs/apt_controller.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::drivers::thorlabs {
namespace {

using apt::Id;

constexpr int tries_to_set = 3;

std::string bare(Id id, std::uint8_t destination, std::uint8_t first = 0) {
    return apt::encode({id, destination, apt::host, first});
}

Protocol protocol_for(const std::string& model, bool is_rack) {
    return {.name = "APT (" + model + ")",
            .line = {115200, true, 50_ms},
            .take_message = apt::take_message,
            .fence = bare(Id::request_info, is_rack ? apt::rack : apt::single_unit),
            .answers_fence = [](std::string_view bytes) { return apt::decode(bytes).id == Id::info; }};
}

/// No value unless the message names a bay. Some racks give 0 or their own address for every bay.
std::optional<std::size_t> bay_of(const apt::Message& message) {
    if (message.source < apt::first_bay || message.source == apt::single_unit) return std::nullopt;
    return message.source - apt::first_bay;
}

std::optional<std::int32_t> completion_in(const apt::Message& message) {
    if (message.id != Id::move_completed || message.data.size() < 14) return std::nullopt;
    const auto bits = read_little_endian<std::uint32_t>(message.data, 10);
    if (apt::is_busy(bits, true) || (bits & apt::status::homed) == 0) return std::nullopt;
    return read_little_endian<std::int32_t>(message.data, 2);
}

Error not_taken(Id set) {
    return {Cause::instrument, fmt::format("the controller does not take parameter {:04X}", static_cast<int>(set)),
            "Check 'stage', and switch the controller off and on"};
}

}  // namespace

AptField AptField::rounded(double value) { return {std::llround(value), 4, std::max(std::abs(value) / 100, 1.0)}; }

std::string bytes_of(const AptBlock& block) {
    std::string bytes;
    for (const AptField& field : block) bytes += little_endian(field.value, field.width);
    return bytes;
}

bool holds(std::string_view data, const AptBlock& block) {
    return std::ranges::all_of(block, [&](const AptField& field) {
        const std::string_view bytes = data.substr(0, field.width);
        data.remove_prefix(bytes.size());
        return std::abs(static_cast<double>(read_little_endian<std::int32_t>(bytes) - field.value)) <= field.slack;
    });
}

Task<> AptChannel::send(Id id, std::string data, std::uint8_t second, Priority priority,
                        std::function<void()> before_sending) const {
    const auto message =
        data.empty() ? apt::short_message(id, address_, second) : apt::long_message(id, address_, data);
    const Request request{"a command", apt::encode(message), nullptr, priority, std::move(before_sending)};
    co_await link_->ask(request);
}

Task<std::string> AptChannel::query(Id request, std::size_t size, Priority priority) const {
    const auto content = [](const apt::Message& reply) {
        return reply.data.size() < 2 ? little_endian(reply.second, 1) : reply.data.substr(2);
    };
    const auto judge = [&](std::string_view bytes) {
        const apt::Message reply = apt::decode(bytes);
        const bool ours = reply.source == address_ || !bay_of(reply) || address_ == apt::single_unit;
        if (reply.id != apt::next(request) || !ours) return Verdict::unrelated;
        return content(reply).size() >= size ? Verdict::answer : Verdict::ask_again;
    };
    // Without keep-alives a controller stops reporting after about 50 messages.
    const Request asked{
        fmt::format("APT request {:04X}", static_cast<int>(request)),
        (keep_alive_ ? bare(*keep_alive_, address_) : "") + apt::encode(apt::short_message(request, address_)), judge,
        priority};
    const std::string reply = co_await link_->ask(asked);
    co_return content(apt::decode(reply));
}

Task<std::uint32_t> AptChannel::status_bits(Priority priority) const {
    co_return read_little_endian<std::uint32_t>(co_await query(Id::request_status_bits, 4, priority));
}

Task<> AptChannel::configure(Id set, AptBlock block) const {
    const std::string data = bytes_of(block);
    for (int attempt = 0; attempt < tries_to_set; ++attempt) {
        co_await send(set, data);
        if (holds(co_await query(apt::next(set), data.size()), block)) co_return;
    }
    throw not_taken(set);
}

Task<> AptChannel::enable() const {
    constexpr std::uint8_t on = 1;
    for (int attempt = 0; attempt < tries_to_set; ++attempt) {
        if ((co_await query(apt::next(Id::set_enable), 1)).front() == on) co_return;
        co_await send(Id::set_enable, "", on);
        if (news_->reads_disabled) co_return;
        co_await sleep_for(attempt * 100_ms);
    }
    news_->reads_disabled = true;
}

Task<> AptChannel::name_actuator(std::uint8_t type) const {
    const Request request{"a command", bare(Id::set_actuator, address_, type)};
    co_await link_->ask(request);
}

Task<> AptChannel::await_ending(int endings, Duration limit) const {
    return link_->listen([news = news_, endings] { return news->endings != endings || news->fault; }, limit);
}

Task<apt::Info> apt_info(DeviceEntry entry, Context context, bool is_rack) {
    const auto link = link_for(entry, context, protocol_for("any controller", is_rack));
    co_return apt::info_of(apt::decode(co_await link->connect()));
}

AptController::AptController(const DeviceEntry& entry, Context& context, AptModel model)
    : LinkedDevice(entry),
      model_(std::move(model)),
      link_(link_for(entry, context, protocol_for(model_.name, model_.is_rack))) {
    link_->observe([all = news_, is_rack = model_.is_rack](std::string_view bytes) {
        const apt::Message message = apt::decode(bytes);
        const auto bay = is_rack ? bay_of(message) : 0;
        for (std::size_t each = 0; each < all->size(); ++each) {
            const auto fault = apt::fault_of(message);
            if (fault && bay.value_or(each) == each) all->at(each).fault = fault;
        }
        // The end of a move in an unknown bay is found by polling.
        if (!bay || *bay >= all->size()) return;
        if (message.id == Id::move_completed || message.id == Id::stopped || message.id == Id::homed) {
            ++all->at(*bay).endings;
            all->at(*bay).completed_at = completion_in(message);
        }
    });
}

Task<Identity> AptController::identify() {
    const std::string answer = co_await link_->connect();
    const apt::Info info = apt::info_of(apt::decode(answer));
    // A BSC103 shares the BSC203's prefix, but counts in other steps.
    if (info.serial / 1000000 != model_.serial_prefix || info.model.starts_with("BSC1")) {
        throw Error(Cause::instrument,
                    fmt::format("{} holds a {} with serial number {}, not a {}", link_->port(), info.model, info.serial,
                                model_.name),
                    "Check the port and the driver");
    }
    if (info.hardware < model_.least_hardware) {
        throw Error(
            Cause::instrument,
            fmt::format("this {} has hardware version {}, which counts in other steps", info.model, info.hardware),
            "Serve it through pylablib, as a remote-axis");
    }
    Identity identity{info.model, std::to_string(info.serial), info.firmware};
    // Some racks give only their model's prefix, followed by zeros.
    if (info.serial % 1000000 == 0 && expected_serial().starts_with(std::to_string(model_.serial_prefix)))
        identity.serial = expected_serial();
    serial_ = identity.serial;
    co_return identity;
}

Task<std::map<int, AptChannel>> AptController::open_channels() {
    std::map<int, AptChannel> channels;
    for (int bay = 0; bay < (model_.is_rack ? 3 : 1); ++bay) {
        if (model_.is_rack) {
            const auto judge = [](std::string_view bytes) {
                return apt::decode(bytes).id == Id::bay ? Verdict::answer : Verdict::unrelated;
            };
            const Request fitted{"the bay query", bare(Id::request_bay, apt::rack, bay), judge};
            const std::string reply = co_await link_->ask(fitted);
            if (apt::decode(reply).second != 1) continue;
        }
        const std::uint8_t address = model_.is_rack ? apt::first_bay + bay : apt::single_unit;
        const Request start{"start-up", bare(Id::no_flash_programming, address) + bare(Id::stop_updates, address)};
        co_await link_->ask(start);
        const std::shared_ptr<AptChannel::News> news(news_, &news_->at(bay));
        channels.try_emplace(bay, link_, address, model_.keep_alive, news);
    }
    co_return channels;
}

}  // namespace lightbench::drivers::thorlabs

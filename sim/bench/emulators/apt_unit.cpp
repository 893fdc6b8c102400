#include "sim/bench/emulators/apt_unit.hpp"

#include <fmt/format.h>

#include <array>

namespace lightbench::virtual_bench {
namespace {

using apt::Id;
using drivers::little_endian;

constexpr int reports_without_keep_alive = 50;

}  // namespace

AptUnit::AptUnit(const yaml::Node& options, Wiring wiring, std::string model, int usual_serial, int channels)
    : Emulator(std::move(wiring)),
      model_(std::move(model)),
      serial_(options.find("serial") ? options["serial"].integer(1, 99999999) : usual_serial),
      hardware_(options.find("hardware") ? options["hardware"].integer(1, 9) : 3),
      channels_(channels) {
    for (int channel = 0; channel < channels; ++channel)
        parameter(channel, Id::set_enable) = channels > 1 ? "\2" : "\1";
}

void AptUnit::receive(std::string_view bytes) {
    received_ += bytes;
    while (true) {
        // All that a host sends has the host as its source.
        while (received_.size() >= 6 && received_[5] != apt::host) received_.erase(0, 1);
        const auto message = apt::take_message(received_);
        if (!message) return;
        if (!hung_) dispatch(apt::decode(*message));
    }
}

void AptUnit::set(const std::string& key, const std::string& value) {
    if (choose(key, {"source", "reads_disabled"}) == 1) {
        reads_disabled_ = choose(value, {"off", "on"}) == 1;
    } else {
        source_ = std::array<std::optional<std::uint8_t>, 3>{std::nullopt, 0, apt::rack}.at(
            choose(value, {"own", "zero", "rack"}));
    }
}

std::uint8_t AptUnit::address_of(int channel) const {
    return channel_count() > 1 ? apt::first_bay + channel : apt::single_unit;
}

void AptUnit::dispatch(const apt::Message& message) {
    const std::uint8_t own = channel_count() > 1 ? apt::rack : apt::single_unit;
    if (message.id == Id::request_info && message.destination == own) {
        std::string info = little_endian(serial_, 4) + model_;
        info.resize(12);
        info += little_endian(channel_count() > 1 ? 45 : 16, 2) + little_endian(0x030007, 4);
        info.resize(78);
        info += little_endian(hardware_, 2) + little_endian(0, 2) + little_endian(channel_count(), 2);
        return send(apt::encode({Id::info, apt::host, own, 0, 0, info}));
    }
    if (message.id == Id::request_bay && message.destination == apt::rack && own == apt::rack) {
        const std::uint8_t fitted = message.first < channel_count() ? 1 : 2;
        return send(apt::encode({Id::bay, apt::host, own, message.first, fitted}));
    }
    for (int channel = 0; channel < channel_count(); ++channel) {
        if (message.destination == address_of(channel)) return deliver(channel, message);
    }
    // A rack that is taken for a single unit often stays silent until it is switched off.
    hung_ = message.id == Id::request_info && message.destination == apt::single_unit;
    if (message.destination != own) breach(fmt::format("nothing is at address {:02X}", message.destination));
}

void AptUnit::deliver(int channel, const apt::Message& message) {
    Channel& own = channels_[channel];
    const auto set_of_request = static_cast<Id>(static_cast<int>(message.id) - 1);
    if (message.id == Id::keep_alive || message.id == Id::piezo_keep_alive) {
        own.unacknowledged = 0;
    } else if (message.id == Id::start_updates) {
        update_later(channel);
    } else if (message.id == Id::stop_updates) {
        own.updates = nullptr;
    } else if (own.parameters.contains(message.id)) {
        const std::string data = message.data.size() < 2 ? little_endian(message.second, 1) : message.data.substr(2);
        if (data.size() != own.parameters[message.id].size()) return breach("a parameter block of the wrong size");
        own.parameters[message.id] = data;
        changed(channel, message.id);
    } else if (set_of_request == Id::set_enable && reads_disabled_) {
        reply(channel, apt::next(message.id), "\2");
    } else if (own.parameters.contains(set_of_request)) {
        reply(channel, apt::next(message.id), own.parameters[set_of_request]);
    } else {
        handle(channel, message);
    }
}

void AptUnit::update_later(int channel) {
    channels_[channel].updates = wiring().loop.after(100_ms, [this, channel] {
        report_status(channel);
        update_later(channel);
    });
}

void AptUnit::reply(int channel, Id id, const std::string& data) const {
    apt::Message message = data.size() > 1 ? apt::long_message(id, apt::host, data)
                                           : apt::short_message(id, apt::host, data.empty() ? 0 : data[0]);
    message.source = source_.value_or(address_of(channel));
    send(apt::encode(message));
}

void AptUnit::report(int channel, Id id, const std::string& data) {
    if (++channels_[channel].unacknowledged <= reports_without_keep_alive) reply(channel, id, data);
}

}  // namespace lightbench::virtual_bench

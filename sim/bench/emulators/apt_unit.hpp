#pragma once

#include "drivers/thorlabs/apt_codec.hpp"
#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

namespace apt = drivers::apt;

/// What all APT controllers do: addressing, identity, stored parameters, and falling silent without keep-alives.
class AptUnit : public Emulator {
public:
    int baud() const override { return 115200; }
    void receive(std::string_view bytes) override;
    /// Turns on one of the oddities that users have reported of real controllers.
    void set(const std::string& key, const std::string& value) override;

protected:
    /// One channel makes a single unit, and three a rack.
    AptUnit(const yaml::Node& options, Wiring wiring, std::string model, int usual_serial, int channels);

    /// Any message for a channel that is not a stored parameter.
    virtual void handle(int channel, const apt::Message& message) = 0;
    virtual void report_status(int channel) = 0;
    /// After a stored parameter has been set.
    virtual void changed(int /*channel*/, apt::Id /*set*/) {}

    /// The data after the channel number; one byte for a parameter that travels in a short message.
    std::string& parameter(int channel, apt::Id set) { return channels_.at(channel).parameters[set]; }
    const std::string& parameter(int channel, apt::Id set) const { return channels_.at(channel).parameters.at(set); }
    void reply(int channel, apt::Id id, const std::string& data) const;
    /// A reply of the kind that stops without keep-alives.
    void report(int channel, apt::Id id, const std::string& data);
    int channel_count() const { return static_cast<int>(channels_.size()); }
    /// Part of a power cycle.
    void end_hang() { hung_ = false; }

private:
    struct Channel {
        std::map<apt::Id, std::string> parameters;
        int unacknowledged = 0;
        Loop::Handle updates;
    };

    void dispatch(const apt::Message& message);
    void deliver(int channel, const apt::Message& message);
    void update_later(int channel);
    std::uint8_t address_of(int channel) const;

    std::string model_;
    std::int64_t serial_;
    std::int64_t hardware_;
    std::vector<Channel> channels_;
    std::string received_;
    std::optional<std::uint8_t> source_;  ///< Of every reply, in place of the channel's address.
    bool reads_disabled_ = false;
    bool hung_ = false;
};

}  // namespace lightbench::virtual_bench

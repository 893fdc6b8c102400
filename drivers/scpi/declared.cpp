#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "drivers/ranges.hpp"
#include "drivers/scpi/instrument.hpp"
#include "drivers/scpi/scpi.hpp"
#include "drivers/scpi/scpi_codec.hpp"

namespace lightbench::drivers::scpi {
namespace {

constexpr std::string_view slot = "{}";

/// A parameter, as the bench file declares it.
struct Declaration {
    std::string name;
    std::string read;
    std::string write;  ///< Empty if it can only be read.
    bool is_switch = false;
    Dimension dimension = Dimension::number;
    Unit unit{};  ///< The instrument's.
    Range<double> range = unbounded;
    std::optional<double> tolerance;
    Duration time;

    /// A level spans decades, so it may miss by 0.1 dB and not by a share of its range.
    Tolerance widest_miss() const {
        if (tolerance) return {*tolerance};
        return unit.is_level ? Tolerance{.relative = 0.024} : Tolerance{1e-3 * (range.high - range.low)};
    }
    std::string command(double value) const {
        return std::string(write).replace(write.find(slot), slot.size(), fmt::format("{:.12g}", unit.from_si(value)));
    }
};

std::string line_of(const yaml::Node& node, bool is_query) {
    const std::string& text = node.text();
    const bool printable = std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
    if (text.empty() || !printable) node.fail("a command is one line of ASCII", "Retype it");
    if (std::ranges::count(text, '?') != (is_query ? 1 : 0)) {
        node.fail(is_query ? "this must be one query" : "this must not be a query",
                  is_query ? "Give it one '?'" : "Remove the '?'");
    }
    return text;
}

Declaration declared(const std::string& name, const yaml::Node& node, bool is_switch = false) {
    node.allow_keys({"read", "write", "unit", "range", "tolerance", "switch", "time"});
    node.blame([&] { require_plain_name(name); });
    Declaration made{
        .name = name, .read = line_of(node["read"], true), .is_switch = is_switch || node.get("switch", false)};
    made.time = std::max(node.get("time", 0_s), 0_s);
    if (const auto unit = node.find("unit")) {
        if (made.is_switch) unit->fail("a switch has no unit", "Remove it");
        made.unit = unit->blame([&] { return Unit::named(unit->text()); });
        made.dimension = made.unit.dimension;
    }
    if (made.is_switch) made.range = {0, 1};
    if (const auto tolerance = node.find("tolerance")) made.tolerance = std::abs(tolerance->difference(made.dimension));
    const auto write = node.find("write");
    if (!write) return made;
    made.write = line_of(*write, false);
    if (made.write.find(slot) == std::string::npos)
        write->fail("the command has no place for the value", "Put {} there");
    if (made.is_switch) return made;
    const auto ends = node["range"].items(2);
    made.range = {ends[0].si(made.dimension), ends[1].si(made.dimension)};
    if (made.range.low > made.range.high) node["range"].fail("the range runs backwards", "Give the low end first");
    return made;
}

/// One that is named after its unit, or several by name.
std::vector<Declaration> declared_channels(const yaml::Node& meter) {
    std::vector<Declaration> channels;
    if (meter.entries().empty() || !meter.entries().front().second.is_map()) {
        channels.push_back(declared("reading", meter));
        if (!meter.find("unit")) meter.fail("a meter needs a unit", "Give one such as 'unit: W'");
        channels.back().name = channel_of(channels.back().dimension).name;
        return channels;
    }
    for (const auto& [name, node] : meter.entries()) channels.push_back(declared(name, node));
    return channels;
}

class Declared final : public Instrument, LightSource, Meter {
public:
    Declared(const DeviceEntry& entry, Context& context, bool is_source)
        : Instrument(entry, context, entry.options.get<std::string>("model", "")),
          has_error_queue_(entry.options.get("error_queue", true)) {
        const yaml::Node& options = entry.options;
        if (const auto setup = options.find("setup")) {
            for (const yaml::Node& command : setup->one_or_more()) setup_.push_back(line_of(command, false));
        }
        if (const auto parameters = options.find("parameters")) {
            for (const auto& [name, node] : parameters->entries()) parameters_.push_back(declared(name, node));
        }
        if (const auto meter = options.find("meter")) channels_ = declared_channels(*meter);
        if (!is_source) return;
        emission_ = declared("emission", options["emission"], true);
        power_ = declared("power", options["power"]);
        if (emission_->write.empty() || power_->write.empty())
            options.fail("emission and power must be writable", "Give each a 'write'");
        if (power_->dimension != Dimension::power && power_->dimension != Dimension::fraction) {
            options["power"].fail("a source's power is in watts or per cent", "Give a 'unit' such as mW");
        }
    }

    Parts parts() override {
        Parts parts;
        if (emission_) parts.source = this;
        if (!channels_.empty()) parts.meter = this;
        for (const Declaration& parameter : parameters_) parts.settings.push_back(setting_of(parameter));
        return parts;
    }

private:
    Task<> prepare() override {
        for (const std::string& command : setup_) co_await send(command, {});
    }

    Task<> send(std::string command, Request manner) const {
        return has_error_queue_ ? checked(std::move(command), std::move(manner))
                                : link().command(std::move(command), std::move(manner));
    }

    Setting setting_of(const Declaration& parameter) const {
        Setting setting{parameter.name, parameter.dimension, parameter.range,        [&] { return read(&parameter); },
                        nullptr,        parameter.is_switch, parameter.widest_miss()};
        if (!parameter.write.empty()) setting.write = [&](double value) { return write(&parameter, value); };
        return setting;
    }

    Task<double> read(const Declaration* parameter) const {
        if (parameter->is_switch) {
            const bool on = co_await link().query(parameter->read, boolean);
            co_return on ? 1 : 0;
        }
        const double value = co_await number(parameter->read, parameter->time);
        co_return parameter->unit.to_si(value);
    }

    Task<> write(const Declaration* parameter, double value, std::function<void()> still_wanted = {}) const {
        require_within(parameter->name, value, parameter->range, parameter->dimension);
        const Request manner{.before_sending = still_wanted, .working_time = parameter->time};
        co_await send(parameter->command(value), manner);
        const Duration deadline = monotonic_now() + parameter->time;
        for (int look = 1;; ++look) {
            // One reply may have a corrupt digit.
            const bool is_last = look > 2 && monotonic_now() >= deadline;
            double held = NAN;
            try {
                held = co_await read(parameter);
            } catch (const NoReading&) {
                if (is_last) throw;
            }
            if (still_wanted) still_wanted();
            const auto [absolute, relative] = parameter->widest_miss();
            if (std::abs(held - value) <= std::max(absolute, relative * std::abs(value))) co_return;
            if (is_last) {
                throw Error(
                    Cause::instrument,
                    fmt::format("{} reads {} after being set to {}", parameter->name,
                                format_si(held, parameter->dimension), format_si(value, parameter->dimension)),
                    "Check its 'range'; if the instrument rounds or is slow, give it a 'tolerance' or a 'time'");
            }
            co_await sleep_for(10_ms);
        }
    }

    Task<> set_lit(bool lit) override { return lit ? write(&*emission_, 1, turned_off_.watch()) : turn_off(); }
    Task<> turn_off() {
        turned_off_.issue();
        const Request urgent{.priority = Priority::urgent};
        for (const Duration deadline = monotonic_now() + 2_s + emission_->time; monotonic_now() < deadline;) {
            const bool on = co_await link().query(emission_->command(0) + "\n" + emission_->read, boolean, urgent);
            if (!on) co_return;
            co_await sleep_for(20_ms);
        }
        throw Error(Cause::instrument, "the source still reports emission", "Switch it off by hand");
    }
    Task<bool> lit() override { return link().query(emission_->read, boolean); }
    Setting power() override { return setting_of(*power_); }

    Duration readout_time() const override {
        Duration time;
        for (const Declaration& channel : channels_) time += channel.time;
        return time;
    }
    std::vector<Channel> channels() const override {
        std::vector<Channel> channels;
        channels.reserve(channels_.size());
        for (const Declaration& channel : channels_) channels.push_back({channel.name, channel.dimension});
        return channels;
    }
    Task<std::vector<double>> read_channels() override {
        std::vector<double> values(channels_.size(), NAN);
        for (std::size_t index = 0, absent = 0; index < values.size(); ++index) {
            try {
                values[index] = co_await read(&channels_[index]);
            } catch (const NoReading&) {
                if (++absent == values.size()) throw;
            }
        }
        co_return values;
    }

    bool has_error_queue_;
    std::vector<std::string> setup_;
    std::vector<Declaration> parameters_;
    std::vector<Declaration> channels_;
    std::optional<Declaration> emission_;
    std::optional<Declaration> power_;
    Countermand turned_off_;
};

}  // namespace

std::unique_ptr<Device> make_instrument(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"gpib", "model", "setup", "error_queue", "parameters", "meter"});
    return std::make_unique<Declared>(entry, context, false);
}

std::unique_ptr<Device> make_source(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"gpib", "model", "setup", "error_queue", "parameters", "emission", "power"});
    return std::make_unique<Declared>(entry, context, true);
}

}  // namespace lightbench::drivers::scpi

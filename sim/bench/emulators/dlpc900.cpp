#include "sim/bench/emulators/dlpc900.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "drivers/bytes_codec.hpp"

namespace lightbench::virtual_bench {
namespace {

using drivers::little_endian;
using drivers::read_little_endian;

constexpr std::size_t report_size = 64;

struct Model {
    int type;
    Shape mirrors;
    int controllers;
};

/// Thrown with an error code.
enum Refusal { unknown_command = 3, wrong_mode = 5, bad_parameter = 6, bad_exposure = 14, bad_pattern_number = 15 };

std::size_t in_whole_reports(std::size_t size) { return (size + report_size - 1) / report_size * report_size; }

Model model_of(const yaml::Node& options) {
    const std::vector<Model> models{{1, {1080, 1920}, 1}, {2, {1600, 2560}, 2}, {3, {1600, 2716}, 2}};
    const auto named = options.find("model");
    return models[named ? named->choice({"DLP6500", "DLP9000", "DLP670S"}) : 0];
}

class Dlpc900 final : public Emulator {
public:
    Dlpc900(const yaml::Node& options, Wiring wiring) : Emulator(std::move(wiring)), model_(model_of(options)) {
        if (const auto firmware = options.find("firmware")) firmware_ = static_cast<int>(firmware->integer(2, 6));
    }

    int baud() const override { return 0; }
    std::shared_ptr<const Array2<std::uint8_t>> mirrors() const override { return parked_ == 0 ? still_ : nullptr; }

    State state() const override {
        State state{{"running", running_}, {"idle", idle_}, {"parked", parked_}, {"patterns", std::ssize(shown_)}};
        for (std::size_t index = 0; index < shown_.size(); ++index)
            state[fmt::format("pattern{}", index)] = shown_[index];
        if (entries_.empty()) return state;
        const Entry& last = entries_.rbegin()->second;
        state.insert({{"exposure", last.exposure_us / 1e6}, {"dark", last.dark_us / 1e6}, {"trigger", last.triggered}});
        return state;
    }

    /// `refuse` takes a command's number, in decimal.
    void set(const std::string& key, const std::string& value) override {
        const int number = static_cast<int>(std::clamp(parse_si(value, Dimension::number), 0.0, 65535.0));
        const std::vector<int*> targets{&refused_, &hardware_status_, &parked_, &inverted_};
        *targets[choose(key, {"refuse", "hardware_status", "parked", "inverted"})] = number;
    }

    void power_cycle() override {
        mode_ = idle_ = parked_ = inverted_ = entry_count_ = 0;
        running_ = frozen_ = false;
        received_.clear();
        entries_.clear();
        controllers_.fill({});
        shown_.clear();
        still_.reset();
    }

    void receive(std::string_view bytes) override {
        received_ += bytes;
        while (received_.size() >= report_size) {
            const std::size_t size = 4 + read_little_endian<std::uint16_t>(received_, 2);
            if (size < 6 || size > 512) {
                breach("a request has an impossible length");
                return received_.clear();
            }
            if (received_.size() < in_whole_reports(size)) return;
            const std::string packet = received_.substr(0, size);
            received_.erase(0, in_whole_reports(size));
            answer(packet);
        }
    }

private:
    struct Entry {
        int exposure_us;
        int dark_us;
        bool triggered;
        int image;
        int bit;
    };
    struct Controller {
        std::map<int, DmdImage> images;
        int loading = 18;
        std::size_t expected = 0;
        std::string bytes;
    };

    void answer(const std::string& packet) {
        const int command = read_little_endian<std::uint16_t>(packet, 4);
        std::string data;
        int error = 0;
        try {
            if (command == refused_) throw bad_parameter;
            if ((packet[0] & 0x80) != 0) {
                data = read(command);
            } else {
                write(command, packet.substr(6));
            }
        } catch (const Refusal code) {
            error = code;
        }
        if (command != 0x0100) error_ = error;
        if ((packet[0] & 0x40) == 0) return;
        std::string reply{static_cast<char>(packet[0] | (error != 0 ? 0x20 : 0)), packet[1]};
        reply += little_endian(std::ssize(data), 2) + data;
        reply.resize(in_whole_reports(reply.size()));
        send(reply);
    }

    std::string read(int command) const {
        if (command == 0x0205) return little_endian(firmware_ << 24, 4) + std::string(12, '\0');
        if (command == 0x0206) return little_endian(model_.type, 1) + "emulated" + std::string(23, '\0');
        if (command == 0x1A31) return little_endian(entry_count_, 2) + little_endian(0, 4);
        // Real boards are seen to say "sequence aborted" whenever they are stopped.
        const std::map<int, int> bytes{{0x0100, error_},  {0x0201, idle_},
                                       {0x0609, parked_}, {0x1A0A, hardware_status_ | (running_ ? 0 : 0x40)},
                                       {0x1A0B, 1},       {0x1A0C, parked_ | (running_ ? 2 : 0)},
                                       {0x1A1B, mode_},   {0x1A30, inverted_}};
        if (!bytes.contains(command)) throw unknown_command;
        return little_endian(bytes.at(command), 1);
    }

    void write(int command, const std::string& data) {
        const int byte = read_little_endian<std::uint8_t>(data);
        if (command == 0x1A24) return control(byte);
        if (running_) breach(fmt::format("command {:04X} was sent while the sequence ran", command));
        switch (command) {
            case 0x0201:
                return set_idle(byte);
            case 0x0609:
                frozen_ = frozen_ && (parked_ == 0 || byte != 0);
                parked_ = byte & 1;
                entry_count_ = 0;
                return;
            case 0x1A1B:
                if (byte > 3) throw bad_parameter;
                if (std::exchange(mode_, byte) != byte) frozen_ = firmware_ == 4 || firmware_ == 5;
                return;
            case 0x1A30:
                inverted_ = byte & 1;
                return entries_.clear();
            case 0x1A31:
                return configure(data);
            case 0x1A34:
                return define(data);
            case 0x1A2A:
            case 0x1A2C:
                return begin_image(controller(command == 0x1A2C), data);
            case 0x1A2B:
            case 0x1A2D:
                return continue_image(controller(command == 0x1A2D), data);
            case 0x3001:
                return breach("the flash bootloader was entered");
            default:
                throw unknown_command;
        }
    }

    void set_idle(int on) {
        if (mode_ == 0) throw wrong_mode;
        if (idle_ != 0 && on == 0 && now() - idle_since_ < 3_s * wiring().time_factor)
            breach("idle mode was left within 3 s");
        if (std::exchange(idle_, on & 1) == 0) idle_since_ = now();
    }

    void define(const std::string& data) {
        if (mode_ == 0) throw wrong_mode;
        const int index = read_little_endian<std::uint16_t>(data);
        const int place = read_little_endian<std::uint16_t>(data, 10);
        const auto time_at = [&](int offset) { return read_little_endian<int>(data, offset) & 0xFFFFFF; };
        if (data.size() != 12 || place >> 11 > 23) throw bad_parameter;
        if (index >= 400) throw bad_pattern_number;
        if (time_at(2) < 105) throw bad_exposure;
        entries_[index] = {time_at(2), time_at(6), (data[5] & 0x80) != 0, place & 0x7FF, place >> 11};
        controllers_.fill({});
    }

    void configure(const std::string& data) {
        const int count = read_little_endian<std::uint16_t>(data);
        if (data.size() != 6 || count < 1 || count > 400) throw bad_parameter;
        entry_count_ = count;
    }

    Controller& controller(bool second) {
        if (mode_ != 3) throw wrong_mode;
        if (second && model_.controllers == 1) throw unknown_command;
        return controllers_.at(second ? 1 : 0);
    }

    void begin_image(Controller& to, const std::string& data) {
        const int index = read_little_endian<std::uint16_t>(data);
        if (data.size() != 6 || index > 17) throw bad_parameter;
        if (std::exchange(to.loading, index) < index) breach("images were not loaded from the highest index down");
        to.expected = read_little_endian<std::uint32_t>(data, 2);
        to.bytes.clear();
    }

    /// As on a real board, a bad image gives no error, and is not shown.
    void continue_image(Controller& to, const std::string& data) {
        if (data.size() != 2U + read_little_endian<std::uint16_t>(data)) throw bad_parameter;
        to.bytes += data.substr(2);
        if (to.bytes.size() > to.expected) return breach("more image data was sent than announced");
        if (to.bytes.size() < to.expected) return;
        try {
            DmdImage image = decode_dlpc900_image(to.bytes);
            if (image.shape() != Shape{model_.mirrors.rows, model_.mirrors.columns / model_.controllers})
                return breach("an image is not of the mirror array's size");
            to.images[to.loading] = std::move(image);
        } catch (const Error& error) {
            breach(error.problem());
        }
    }

    void control(int action) {
        if (action > 2) throw bad_parameter;
        if (mode_ == 0) throw wrong_mode;
        shown_.clear();
        still_.reset();
        running_ = action == 2 && parked_ == 0;
        if (!running_) return;
        if (idle_ != 0) breach("the sequence was started in idle mode");
        if (frozen_) breach("the mirrors were not parked and unparked after a change of mode");
        try {
            for (int index = 0; index < entry_count_; ++index) {
                const auto pattern = std::make_shared<const Array2<std::uint8_t>>(plane(entries_.at(index)));
                shown_.push_back(fingerprint(*pattern));
                if (entry_count_ == 1) still_ = pattern;
            }
        } catch (const std::out_of_range&) {
            breach("the sequence was started with an entry or an image missing");
        }
    }

    Array2<std::uint8_t> plane(const Entry& entry) const {
        Array2<std::uint8_t> mirrors(model_.mirrors);
        const auto mirror = [bit = entry.bit, flip = inverted_](std::uint32_t pixel) {
            return (pixel >> bit ^ flip) & 1;
        };
        for (int side = 0; side < model_.controllers; ++side) {
            const DmdImage& image = controllers_.at(side).images.at(entry.image);
            for (int y = 0; y < image.rows(); ++y)
                std::transform(image.row(y), image.row(y + 1), mirrors.row(y) + side * image.columns(), mirror);
        }
        return mirrors;
    }

    Model model_;
    int firmware_ = 6;
    std::string received_;
    int error_ = 0;
    int refused_ = 0;
    int hardware_status_ = 1;
    int mode_ = 0;
    int idle_ = 0;
    int parked_ = 0;
    int inverted_ = 0;
    bool running_ = false;
    bool frozen_ = false;
    Duration idle_since_;
    std::map<int, Entry> entries_;
    int entry_count_ = 0;
    std::array<Controller, 2> controllers_;
    std::vector<double> shown_;
    std::shared_ptr<const Array2<std::uint8_t>> still_;
};

}  // namespace

std::unique_ptr<Emulator> make_dlpc900(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Dlpc900>(allow_instrument_keys(options, {"model", "firmware"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench

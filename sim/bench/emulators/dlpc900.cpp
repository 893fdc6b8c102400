#include "sim/bench/emulators/dlpc900.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "drivers/bytes_codec.hpp"
#include "sim/bench/trigger_line.hpp"

namespace lightbench::virtual_bench {
namespace {

using drivers::little_endian;
using drivers::read_little_endian;

constexpr std::size_t report_size = 64;
/// USB 1.1 carries one report in each of its frames.
constexpr Duration time_a_report = 1_ms;

struct Model {
    int type;
    Shape mirrors;
    int controllers;
};

/// Thrown with an error code.
enum Refusal {
    unknown_command = 3,
    wrong_mode = 5,
    bad_parameter = 6,
    bad_delay = 13,
    bad_exposure = 14,
    bad_pattern_number = 15
};

std::size_t in_whole_reports(std::size_t size) { return (size + report_size - 1) / report_size * report_size; }

Model model_of(const yaml::Node& options) {
    const std::vector<Model> models{{1, {1080, 1920}, 1}, {2, {1600, 2560}, 2}, {3, {1600, 2716}, 2}};
    const auto named = options.find("model");
    return models[named ? named->choice({"DLP6500", "DLP9000", "DLP670S"}) : 0];
}

class Dlpc900 final : public Emulator, public PulseSource {
public:
    Dlpc900(const yaml::Node& options, Wiring wiring) : Emulator(std::move(wiring)), model_(model_of(options)) {
        if (const auto firmware = options.find("firmware")) firmware_ = static_cast<int>(firmware->integer(2, 6));
    }

    int baud() const override { return 0; }

    std::shared_ptr<const Array2<std::uint8_t>> mirrors(std::optional<Shape> window) const override {
        const Shape shape = window.value_or(model_.mirrors);
        if (parked_ != 0 || shape.rows > model_.mirrors.rows || shape.columns > model_.mirrors.columns) return nullptr;
        if (still_ && !window) return still_;
        const Entry* entry = still_ ? &entries_.at(0) : played_at(moment_);
        return entry != nullptr ? std::make_shared<const Array2<std::uint8_t>>(plane(*entry, shape)) : nullptr;
    }

    std::vector<std::string> outputs() const override { return {"out1", "out2"}; }

    void as_at(Duration time, const std::function<void()>& look) override {
        const Duration present = std::exchange(moment_, time);
        look();
        moment_ = present;
    }

    State state() const override {
        State state{{"running", running_},      {"idle", idle_},
                    {"parked", parked_},        {"patterns", std::ssize(shown_)},
                    {"images", images_loaded_}, {"image_bytes", image_bytes_}};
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
        arriving_.clear();
        delays_ = {};
        blank();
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
            const std::size_t reports = in_whole_reports(size) / report_size;
            bus_free_ =
                std::max(bus_free_, now()) + time_a_report * static_cast<double>(reports) * wiring().time_factor;
            arriving_.emplace_back(bus_free_, received_.substr(0, size));
            received_.erase(0, in_whole_reports(size));
            if (arriving_.size() == 1) answer_arrived();
        }
    }

private:
    struct Entry {
        int exposure_us;
        int dark_us;
        bool triggered;
        int image;
        int bit;
        bool pulses_out_2;
    };
    /// A pattern of a sequence that has an end.
    struct Turn {
        Duration begins;
        const Entry* entry;
    };
    struct Controller {
        std::map<int, DmdRows> images;
        int loading = 18;
        std::size_t expected = 0;
        std::string bytes;
    };

    void answer_arrived() {
        for (; !arriving_.empty() && arriving_.front().first <= now(); arriving_.pop_front())
            answer(arriving_.front().second);
        if (!arriving_.empty())
            answering_ = wiring().loop.after(arriving_.front().first - now() + 1_us, [this] { answer_arrived(); });
    }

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
        // Nothing clears the rest of a report. These bytes would pass for the start of a long reply.
        while (reply.size() < in_whole_reports(reply.size())) reply += "\xC0\x01\x40\x01"[reply.size() % 4];
        send(reply);
    }

    std::string read(int command) const {
        if (command == 0x0205) return little_endian(firmware_ << 24, 4) + std::string(12, '\0');
        if (command == 0x0206) return little_endian(model_.type, 1) + "emulated" + std::string(23, '\0');
        if (command == 0x1A31) return little_endian(entry_count_, 2) + little_endian(to_show_, 4);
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
        blank();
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
            case 0x1A1D:
            case 0x1A1E:
                return set_delay(command - 0x1A1D, data);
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

    /// Only the rising edge of an output that is not inverted is emulated.
    void set_delay(int output, const std::string& data) {
        if (data.size() != 5 || data[0] != 0) throw bad_parameter;
        for (const int offset : {1, 3}) {
            const int delay = read_little_endian<std::int16_t>(data, offset);
            if (delay < -20 || delay > 20000) throw bad_delay;
        }
        delays_.at(output) = 1_us * read_little_endian<std::int16_t>(data, 1);
    }

    void define(const std::string& data) {
        if (mode_ == 0) throw wrong_mode;
        const int index = read_little_endian<std::uint16_t>(data);
        const int place = read_little_endian<std::uint16_t>(data, 10);
        const auto time_at = [&](int offset) { return read_little_endian<int>(data, offset) & 0xFFFFFF; };
        if (data.size() != 12 || place >> 11 > 23) throw bad_parameter;
        if (index >= 400) throw bad_pattern_number;
        if (time_at(2) < 105) throw bad_exposure;
        entries_[index] = {time_at(2),    time_at(6),  (data[5] & 0x80) != 0,
                           place & 0x7FF, place >> 11, (data[9] & 1) == 0};
        controllers_.fill({});
    }

    void configure(const std::string& data) {
        const int count = read_little_endian<std::uint16_t>(data);
        if (data.size() != 6 || count < 1 || count > 400) throw bad_parameter;
        entry_count_ = count;
        to_show_ = read_little_endian<std::uint32_t>(data, 2);
        for (Controller& each : controllers_) each.loading = Controller().loading;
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
        to.images.erase(index);
    }

    /// As on a real board, a bad image gives no error, and is not shown.
    void continue_image(Controller& to, const std::string& data) {
        if (data.size() != 2U + read_little_endian<std::uint16_t>(data)) throw bad_parameter;
        to.bytes += data.substr(2);
        if (to.bytes.size() > to.expected) return breach("more image data was sent than announced");
        if (to.bytes.size() < to.expected) return;
        try {
            DmdRows image = decode_dlpc900_rows(to.bytes);
            if (image.shape != Shape{model_.mirrors.rows, model_.mirrors.columns / model_.controllers})
                return breach("an image is not of the mirror array's size");
            to.images[to.loading] = std::move(image);
            ++images_loaded_;
            image_bytes_ += static_cast<double>(to.expected);
        } catch (const Error& error) {
            breach(error.problem());
        }
    }

    void control(int action) {
        if (action > 2) throw bad_parameter;
        if (mode_ == 0) throw wrong_mode;
        blank();
        running_ = action == 2 && parked_ == 0;
        if (!running_) return;
        if (idle_ != 0) breach("the sequence was started in idle mode");
        if (frozen_) breach("the mirrors were not parked and unparked after a change of mode");
        const auto is_loaded = [&](int index) {
            const auto has_image = [&](const Controller& each) {
                return each.images.contains(entries_.at(index).image);
            };
            return entries_.contains(index) &&
                   std::all_of(controllers_.begin(), controllers_.begin() + model_.controllers, has_image);
        };
        for (int index = 0; index < entry_count_; ++index) {
            if (!is_loaded(index)) return breach("the sequence was started with an entry or an image missing");
        }
        if (to_show_ > 0 && entry_count_ > 0) return begin_turns();
        for (int index = 0; index < entry_count_; ++index) {
            const auto pattern =
                std::make_shared<const Array2<std::uint8_t>>(plane(entries_.at(index), model_.mirrors));
            shown_.push_back(fingerprint(*pattern));
            if (entry_count_ == 1) still_ = pattern;
        }
    }

    void blank() {
        shown_.clear();
        still_.reset();
        turns_.clear();
        playing_ = nullptr;
    }

    void begin_turns() {
        constexpr std::int64_t most_turns = 100'000;
        started_ = now();
        turns_begun_ = 0;
        Duration begins = moment_ + 1_s;
        for (std::int64_t turn = 0; turn < std::min(to_show_, most_turns); ++turn) {
            const Entry& entry = entries_.at(static_cast<int>(turn % entry_count_));
            // Nothing is wired to its inputs.
            if (entry.triggered) break;
            turns_.push_back({begins, &entry});
            begins += 1_us * (entry.exposure_us + entry.dark_us);
        }
        play();
    }

    void play() {
        for (; turns_begun_ < turns_.size(); ++turns_begun_) {
            const auto [begins, entry] = turns_[turns_begun_];
            const Duration wait = started_ + (begins - turns_.front().begins) * wiring().time_factor - now();
            if (wait > 0_s) {
                playing_ = wiring().loop.after(wait + 1_us, [this] { play(); });
                return;
            }
            moment_ = begins;
            if (!on_pulse) continue;
            const Duration spacing = 1_us * (entry->exposure_us + entry->dark_us);
            // Output 1 is high during a pattern, so it rises only after a dark time.
            if (turns_begun_ == 0 || turns_[turns_begun_ - 1].entry->dark_us > 0)
                on_pulse(0, {begins + delays_[0], spacing});
            if (entry->pulses_out_2) on_pulse(1, {begins + delays_[1], spacing});
        }
        turns_.clear();
    }

    const Entry* played_at(Duration time) const {
        const auto next = std::ranges::upper_bound(turns_, time, {}, &Turn::begins);
        if (next == turns_.begin()) return nullptr;
        const auto [begins, entry] = *std::prev(next);
        return time < begins + 1_us * entry->exposure_us ? entry : nullptr;
    }

    /// As many mirrors in the middle as `shape` has.
    Array2<std::uint8_t> plane(const Entry& entry, Shape shape) const {
        Array2<std::uint8_t> mirrors(shape);
        const auto mirror = [bit = entry.bit, flip = inverted_](std::uint32_t pixel) {
            return (pixel >> bit ^ flip) & 1;
        };
        const int top = (model_.mirrors.rows - shape.rows) / 2;
        const int left = (model_.mirrors.columns - shape.columns) / 2;
        for (int side = 0; side < model_.controllers; ++side) {
            const DmdRows& image = controllers_.at(side).images.at(entry.image);
            const int own = side * image.shape.columns;
            const int first = std::max(left, own);
            const int end = std::min(left + shape.columns, own + image.shape.columns);
            for (int y = 0; y < shape.rows && first < end; ++y) {
                const std::uint32_t* row = image.row(top + y);
                std::transform(row + (first - own), row + (end - own), mirrors.row(y) + (first - left), mirror);
            }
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
    int images_loaded_ = 0;
    double image_bytes_ = 0;

    Duration bus_free_;
    std::deque<std::pair<Duration, std::string>> arriving_;  ///< Each packet, with the time at which it is through.
    Loop::Handle answering_;

    std::int64_t to_show_ = 0;  ///< 0 is for ever.
    std::array<Duration, 2> delays_{};
    std::vector<Turn> turns_;
    std::size_t turns_begun_ = 0;
    Duration started_;
    Duration moment_ = 1_s;  ///< On its own clock.
    Loop::Handle playing_;
};

}  // namespace

std::unique_ptr<Emulator> make_dlpc900(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Dlpc900>(allow_instrument_keys(options, {"model", "firmware"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench

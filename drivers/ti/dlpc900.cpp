#include <fmt/format.h>

#include <algorithm>

#include "drivers/bytes_codec.hpp"
#include "drivers/ti/sequence.hpp"
#include "drivers/ti/ti.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::drivers::ti {
namespace {

using namespace dlpc900;
using enum Command;
using SharedSequence = std::shared_ptr<const Sequence>;

constexpr int on_the_fly = 3;
enum RunControl { stop = 0, run = 2 };
enum MainStatus { parked = 0x01, running = 0x02 };
/// The other bits of the hardware status can be set on a sound board.
enum HardwareStatus { started_up = 0x01, mismatch = 0x02, reset_error = 0x04, sequencer_error = 0x80 };

enum class Loaded { unknown, still, sequence, burst };

constexpr Duration shortest_idle = 3_s;
constexpr Duration longest_start = 2_s;
/// About an eighth of a second of USB 1.1, which is how long a cancelled upload goes on.
constexpr std::size_t chunks_at_once = 16;
/// USB 1.1 carries one report in each of its frames.
constexpr Duration time_a_report = 1_ms;
/// A report each way, and the host's turn.
constexpr Duration time_an_exchange = 2.4_ms;

/// By hardware type, from 1.
const std::vector<Mirrors> known_mirrors{
    {"DLP6500", {1080, 1920}, 1}, {"DLP9000", {1600, 2560}, 2}, {"DLP670S", {1600, 2716}, 2}};

Duration upload_time(const std::vector<std::string>& shares) {
    constexpr std::size_t chunk_header = 8;
    Duration time;
    for (const std::string& image : shares) {
        const std::size_t chunks = (image.size() + longest_chunk - 1) / longest_chunk;
        const std::size_t reports = (image.size() + chunks * chunk_header + report_size - 1) / report_size;
        const std::size_t exchanges = 1 + (chunks + chunks_at_once - 1) / chunks_at_once;
        time += time_a_report * static_cast<double>(reports) + time_an_exchange * static_cast<double>(exchanges);
    }
    return time;
}

/// Its four tries add up to the 10 s that TI's own program waits.
Protocol protocol() { return {.name = "DLPC900", .take_message = take_reply, .patience = 2.5_s}; }

class Dlpc900 final : public LinkedDevice, public Projector, public Sequencer {
public:
    Dlpc900(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(link_for(entry, context, protocol(), "hid:0451:c900")), busy_(context.executor) {
        if (const auto sequence = entry.options.find("sequence")) files_.emplace(*sequence);
    }

    Parts parts() override {
        Parts parts{.projector = this};
        parts.settings.push_back({.name = "idle",
                                  .read = [this] { return is_idle(); },
                                  .write = [this](double on) { return set_idle(on != 0); },
                                  .is_switch = true});
        if (files_) {
            parts.settings.push_back({.name = "playing",
                                      .read = [this] { return is_playing(); },
                                      .write = [this](double on) { return set_playing(on != 0); },
                                      .is_switch = true});
        }
        return parts;
    }

    Task<Identity> identify() override {
        const auto turn = co_await busy_.enter();
        still_.reset();
        table_.clear();
        co_await link_->connect();
        const int type = co_await read_byte(hardware_type);
        if (type < 1 || type > std::ssize(known_mirrors)) {
            throw Error(Cause::instrument, fmt::format("the controller's DMD is of type {}, which is unknown", type),
                        "Load TI's firmware for a DLP6500, DLP9000 or DLP670S");
        }
        const Mirrors& found = known_mirrors[type - 1];
        if (!mirrors_.model.empty() && mirrors_.model != found.model)
            throw Error(Cause::instrument, "the " + mirrors_.model + " has become a " + found.model,
                        "Check the cables");
        if (mirrors_.model.empty()) mirrors_ = found;
        const std::string all_versions = co_await exchange(Access::read, versions, std::string());
        firmware_ = read_little_endian<std::uint32_t>(all_versions);
        const Identity identity{"DLPC900 with " + found.model, "",
                                fmt::format("{}.{}.{}", firmware_ >> 24, firmware_ >> 16 & 0xFF, firmware_ & 0xFFFF)};
        co_return identity;
    }

private:
    Task<> prepare() override {
        const auto turn = co_await busy_.enter();
        const int status = co_await read_byte(hardware_status);
        if ((status & (started_up | mismatch)) != started_up) {
            throw Error(Cause::instrument, fmt::format("the controller did not start up (status {:02X})", status),
                        "Check the DMD's flex cable, and that the firmware is for this DMD");
        }
        if (!files_ || sequence_) co_return;
        sequence_ = co_await encoded(std::bind_front(&SequenceFiles::encode, *files_));
    }

    Shape shape() const override { return mirrors_.shape; }

    Task<> show(std::shared_ptr<const Pattern> pattern) override {
        const Encoder encode = [pattern](const Mirrors& mirrors) { return still(*pattern, mirrors); };
        const auto turn = co_await busy_.enter();
        if (loaded_ == Loaded::still && still_ && *still_ == *pattern && co_await runs_upload()) co_return;
        const SharedSequence sequence = co_await encoded(encode);
        co_await play(sequence);
        still_ = pattern;
    }

    std::vector<std::string> trigger_outputs() const override { return {"out1", "out2"}; }
    std::size_t most_patterns() const override { return dlpc900::most_patterns; }
    Range<Duration> period_range() const override { return {400_us, 16_s}; }

    /// The first image stands for all.
    Duration load_time(std::span<const PlacedPattern> patterns, bool like_last) const override {
        constexpr int exchanges = 16;
        const std::size_t images = (patterns.size() + planes_per_image - 1) / planes_per_image;
        const auto first = images_of(patterns.first(std::min(patterns.size(), planes_per_image)), mirrors_);
        return upload_time(first.front()) * static_cast<double>(images) + time_an_exchange * exchanges +
               time_a_report * static_cast<double>(like_last ? 0 : patterns.size());
    }

    Duration show_time(const PlacedPattern& pattern) const override {
        constexpr int exchanges = 17;
        return upload_time(images_of({&pattern, 1}, mirrors_).front()) + time_an_exchange * exchanges;
    }

    Task<> load(PatternSequence sequence) override {
        require_within("the period", sequence.period, period_range());
        const Encoder encode = [sequence](const Mirrors& mirrors) { return triggering(sequence, mirrors); };
        const auto turn = co_await busy_.enter();
        const SharedSequence ready = co_await encoded(encode);
        if (sequence.afresh) table_.clear();
        co_await store(ready, std::ssize(ready->entries));
        // Not inverted, and the delays of its two edges. Output 2's pulse is lengthened, for an optocoupler.
        const bool is_first = sequence.output == "out1";
        const std::string edges = little_endian(0, 1) + little_endian(trigger_delay_us, 2) +
                                  little_endian(is_first ? trigger_delay_us : 2 * trigger_delay_us, 2);
        co_await exchange(Access::write, is_first ? trigger_out_1 : trigger_out_2, edges);
        loaded_ = Loaded::burst;
    }

    Task<> start() override {
        const auto turn = co_await busy_.enter();
        co_await write_byte(run_control, run);
    }

    Task<> finish() override {
        const auto turn = co_await busy_.enter();
        const bool has_followed =
            loaded_ == Loaded::burst && (co_await read_byte(main_status) & parked) == 0 && co_await follows_upload();
        if (!has_followed) {
            throw Error(Cause::link_lost, "the mirrors did not follow the sequence",
                        "Check that it is not parked or idle, and that nothing else is commanding it");
        }
        co_await write_byte(run_control, stop);
    }

    Task<bool> showing() override {
        const auto turn = co_await busy_.enter();
        co_return loaded_ == Loaded::still&& co_await runs_upload();
    }

    Task<bool> runs_upload() {
        const int status = co_await read_byte(main_status);
        if ((status & (running | parked)) != running) co_return false;
        co_return co_await follows_upload();
    }

    /// Any of these can change under a sequence that still runs.
    Task<bool> follows_upload() {
        co_return co_await read_byte(display_mode) == on_the_fly && (co_await read_byte(idle) & 1) == 0 &&
            (co_await read_byte(invert) & 1) == 0 &&
            (co_await read_byte(hardware_status) & (reset_error | sequencer_error)) == 0;
    }

    /// Of what an earlier program uploaded, only the number of patterns can be read.
    Task<Loaded> find_loaded() {
        if (loaded_ != Loaded::unknown) co_return loaded_;
        const Reply table = co_await ask(Access::read, configure_table, std::string());
        if (table.failed || table.data.size() < 2) co_return Loaded::unknown;
        const std::size_t count = read_little_endian<std::uint16_t>(table.data);
        if (count != sequence_->entries.size()) co_return count == 1 ? Loaded::still : Loaded::unknown;
        co_return count == 1 ? Loaded::unknown : Loaded::sequence;
    }

    Task<> set_playing(bool on) {
        const auto turn = co_await busy_.enter();
        if (on) co_return co_await play(sequence_);
        if (co_await find_loaded() != Loaded::still && co_await read_byte(display_mode) == on_the_fly)
            co_await write_byte(run_control, stop);
    }

    Task<double> is_playing() {
        const auto turn = co_await busy_.enter();
        if (!co_await runs_upload()) co_return 0;
        const Loaded loaded = co_await find_loaded();
        if (loaded == Loaded::unknown)
            throw NoReading("the controller runs patterns that an earlier program uploaded", "Set it on or off");
        co_return loaded == Loaded::sequence;
    }

    Task<> set_idle(bool on) {
        const auto turn = co_await busy_.enter();
        if (!on) co_return co_await leave_idle();
        co_await stop_in_pattern_mode();
        // A write that fails may still have arrived. One that succeeds took effect by its reply.
        idle_since_ = monotonic_now();
        co_await write_byte(idle, 1);
        idle_since_ = monotonic_now();
    }

    Task<double> is_idle() {
        const auto turn = co_await busy_.enter();
        const int mode = co_await read_byte(idle);
        co_return mode & 1;
    }

    using Encoder = std::function<Sequence(const Mirrors&)>;
    Task<SharedSequence> encoded(Encoder encode) const {
        const auto sequence = std::make_shared<Sequence>();
        const std::function<void()> work = [sequence, encode, mirrors = mirrors_] { *sequence = encode(mirrors); };
        co_await off_loop(work);
        co_return sequence;
    }

    Task<> leave_idle() {
        const int mode = co_await read_byte(idle);
        if ((mode & 1) == 0) co_return;
        if (idle_since_) co_await sleep_for(*idle_since_ + shortest_idle - monotonic_now());
        co_await write_byte(idle, 0);
    }

    Task<> stop_in_pattern_mode() {
        const int mode = co_await read_byte(display_mode);
        // There is no sequence to stop in video mode.
        if (mode != 0) co_await write_byte(run_control, stop);
        if (mode == on_the_fly) co_return;
        table_.clear();
        co_await write_byte(display_mode, on_the_fly);
        co_await write_byte(run_control, stop);
        // Without this, blocks of mirrors can freeze: TI's advisory DLPT028.
        if (firmware_ < 0x04000000 || firmware_ > 0x05000000) co_return;
        co_await write_byte(park, 1);
        co_await write_byte(park, 0);
    }

    Task<> play(SharedSequence sequence) {
        table_.clear();
        co_await store(sequence, 0);
        loaded_ = sequence == sequence_ ? Loaded::sequence : Loaded::still;
        co_await write_byte(run_control, run);
        co_await confirm_running();
    }

    /// Once started, it shows `count` patterns. A count of 0 is for ever.
    Task<> store(SharedSequence sequence, std::int64_t count) {
        loaded_ = Loaded::unknown;
        still_.reset();
        co_await stop_in_pattern_mode();
        co_await leave_idle();
        const int status = co_await read_byte(main_status);
        if ((status & parked) != 0) co_await write_byte(park, 0);
        if (std::exchange(table_, {}) != sequence->entries) {
            co_await write_byte(invert, 0);
            co_await define(sequence->entries);
        }
        // Revisions of the guide differ on whether this goes before the images or after.
        const std::string table = little_endian(std::ssize(sequence->entries), 2) + little_endian(count, 4);
        co_await exchange(Access::write, configure_table, table);
        for (auto index = std::ssize(sequence->images) - 1; index >= 0; --index) {
            const std::vector<std::string>& shares = sequence->images[index];
            co_await upload(begin_left_image, left_image_data, index, shares[0]);
            if (shares.size() > 1) co_await upload(begin_right_image, right_image_data, index, shares[1]);
        }
        co_await exchange(Access::write, configure_table, table);
        table_ = sequence->entries;
    }

    /// The entries differ only in their places, so one reply speaks for many.
    Task<> define(std::span<const Entry> entries) {
        constexpr std::size_t entries_at_once = 8 * chunks_at_once;
        while (!entries.empty()) {
            const auto some = entries.first(std::min(entries.size(), entries_at_once));
            Request batch{.what = name_of(table_entry)};
            for (const Entry& entry : some.first(some.size() - 1))
                batch.bytes += request(Access::write_unanswered, 0, table_entry, encode(entry));
            if (!batch.bytes.empty()) co_await link_->ask(std::move(batch));
            co_await exchange(Access::write, table_entry, encode(some.back()));
            entries = entries.subspan(some.size());
        }
    }

    Task<> upload(Command begin, Command data, std::int64_t index, std::string_view image) {
        co_await exchange(Access::write, begin, little_endian(index, 2) + little_endian(std::ssize(image), 4));
        while (!image.empty()) {
            Request batch{.what = name_of(data)};
            for (std::size_t count = 0; count < chunks_at_once && !image.empty(); ++count) {
                const std::string_view chunk = image.substr(0, longest_chunk);
                batch.bytes +=
                    request(Access::write_unanswered, 0, data, little_endian(std::ssize(chunk), 2).append(chunk));
                image.remove_prefix(chunk.size());
            }
            co_await link_->ask(std::move(batch));
            const int code = co_await read_byte(error_code);
            if (code != 0) throw refusal(data, code);
        }
    }

    Task<> confirm_running() {
        for (const Duration deadline = monotonic_now() + longest_start; monotonic_now() < deadline;) {
            const int status = co_await read_byte(main_status);
            const int hardware = co_await read_byte(hardware_status);
            if ((hardware & (reset_error | sequencer_error)) != 0) {
                throw Error(Cause::instrument, fmt::format("the sequencer reports a fault (status {:02X})", hardware),
                            "Switch the board off and on");
            }
            if ((status & (running | parked)) == running) co_return;
            co_await sleep_for(10_ms);
        }
        throw Error(Cause::instrument, "the patterns were loaded, but do not run", "Switch the board off and on");
    }

    Task<int> read_byte(Command command) {
        const std::string data = co_await exchange(Access::read, command, std::string());
        co_return read_little_endian<std::uint8_t>(data);
    }

    Task<std::string> write_byte(Command command, int value) {
        return exchange(Access::write, command, little_endian(value, 1));
    }

    Task<std::string> exchange(Access access, Command command, std::string data) {
        const Reply reply = co_await ask(access, command, std::move(data));
        if (!reply.failed && (access != Access::read || !reply.data.empty())) co_return reply.data;
        const Reply cause = co_await ask(Access::read, error_code, std::string());
        throw refusal(command, read_little_endian<std::uint8_t>(cause.data));
    }

    Task<Reply> ask(Access access, Command command, std::string data) {
        const auto number = static_cast<std::uint8_t>(link_->next_number());
        Request asked{name_of(command), request(access, number, command, data), [number](std::string_view message) {
                          return parse_reply(message).sequence == number ? Verdict::answer : Verdict::unrelated;
                      }};
        const std::string message = co_await link_->ask(std::move(asked));
        co_return parse_reply(message);
    }

    static Error refusal(Command command, int code) {
        return {Cause::instrument, fmt::format("the controller refused {}: {}", name_of(command), error_text(code))};
    }

    std::shared_ptr<Link> link_;
    /// Held for a whole operation, since the error code is that of the last command.
    Turnstile busy_;
    Mirrors mirrors_;
    std::uint32_t firmware_ = 0;
    std::optional<SequenceFiles> files_;
    SharedSequence sequence_;
    Loaded loaded_ = Loaded::unknown;
    std::shared_ptr<const Pattern> still_;
    std::vector<Entry> table_;  ///< What the controller has; empty if that is not known.
    std::optional<Duration> idle_since_;
};

}  // namespace

std::unique_ptr<Device> make_dlpc900(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"sequence"});
    return std::make_unique<Dlpc900>(entry, context);
}

}  // namespace lightbench::drivers::ti

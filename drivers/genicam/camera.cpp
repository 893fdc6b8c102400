#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "drivers/bytes_codec.hpp"
#include "drivers/camera/grabber.hpp"
#include "drivers/genicam/aravis.hpp"
#include "drivers/genicam/features.hpp"
#include "drivers/genicam/genicam.hpp"
#include "drivers/genicam/stream.hpp"
#include "drivers/ranges.hpp"

namespace lightbench::drivers::genicam {
namespace {

using namespace camera;

/// For a forecast: gigabit Ethernet is the slower link.
constexpr double bytes_per_second = 110e6;
constexpr int few_buffers = 4;
constexpr const char* frame_rate = "AcquisitionFrameRate";
/// After this, a free-running camera's clock may have drifted too far from ours to tell how old a frame is.
constexpr Duration longest_free_stream = 10_s;

struct Setup {
    std::string address;
    bool trigger = true;
    std::vector<Feature> features;
    std::optional<Duration> readout;
};

struct Span {
    int start;
    int length;
};

/// The smallest span that the camera can send which covers `wanted`. It starts on a whole tile, and ends on a whole
/// group of packed pixels.
Span covering(Span wanted, int limit, int shortest, int start_step, int length_step) {
    start_step = std::lcm(std::max(start_step, 1), 2);
    length_step = std::lcm(std::max(length_step, 1), 4);
    for (int start = wanted.start / start_step * start_step; start >= 0; start -= start_step) {
        const int needed = std::max(wanted.start + wanted.length - start, shortest);
        const int length = (needed + length_step - 1) / length_step * length_step;
        if (start + length <= limit) return {start, length};
    }
    return {0, limit};
}

std::string text_of(const char* text) { return text != nullptr ? text_field(text) : ""; }

bool is_whole(ArvBuffer* buffer) { return arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS; }
Duration stamp_of(ArvBuffer* buffer) { return 1e-9_s * static_cast<double>(arv_buffer_get_timestamp(buffer)); }

class Acquisition final : public Grabber {
public:
    Acquisition(const Setup& setup, Options options)
        : options_(std::move(options)),
          camera_(setup.address.empty() ? open_usb(options_.serial) : open_gige(setup.address)) {
        identify();
        // A program that died may have left it running, which locks its format.
        arv_camera_stop_acquisition(camera_.get(), nullptr);
        make_raw_and_steady(camera_.get(), setup.features);
        for (const Feature& feature : setup.features) set_feature(camera_.get(), feature);
        set_format();
        // A colour format brings further features.
        make_raw_and_steady(camera_.get(), setup.features);
        set_region();
        set_gain();
        triggered_ = setup.trigger && ask(arv_camera_is_software_trigger_supported) != 0;
        ask(arv_camera_set_acquisition_mode, ARV_ACQUISITION_MODE_CONTINUOUS);
        set_usual_trigger();
        for (const Feature& feature : setup.features) confirm_feature(camera_.get(), feature);
        describe_timing();
        if (!triggered_ && !names_any(setup.features, frame_rate)) allow_slow_frames();
        describe_triggers(setup.readout);
        start();
    }
    Acquisition(const Acquisition&) = delete;
    Acquisition& operator=(const Acquisition&) = delete;
    ~Acquisition() override {
        if (!unreachable_) arv_camera_stop_acquisition(camera_.get(), nullptr);
    }

    Description description() const override { return description_; }
    double gain() override { return ask(arv_camera_get_gain); }

    Grabbed grab(Duration exposure, const Abandoned& abandoned) override {
        unreachable_ = true;
        if (!stream_ || is_on_line_) restart();
        // The frame of an earlier trigger must never pass for this one's.
        if (owes_frame_ && !await(frame_due_ - monotonic_now(), abandoned)) restart();
        const bool is_new_exposure = exposure != asked_;
        if (is_new_exposure) {
            asked_.reset();
            stale_ = options_.lag;
            set_exposure(exposure);
        }
        const Duration held = ask(arv_camera_get_exposure_time) * 1_us;
        unreachable_ = false;
        if (abs(held - exposure) > std::max(exposure / 20, 100_us)) {
            throw Error(Cause::out_of_range, "the camera took " + to_string(held) + " for " + to_string(exposure),
                        "Choose another exposure");
        }
        asked_ = exposure;
        slowest_ = std::max(slowest_, held);
        if (triggered_) {
            stream_->drop_waiting();
            stream_->allow_for(slowest_);
        } else {
            const bool has_skipped = !is_new_exposure && skip_old_frames(abandoned);
            if (!has_skipped) restart();
            stale_ = description_.frames_per_capture - (has_skipped ? 2 : 1);
        }
        RawImage image = fresh_image(abandoned);
        slowest_ = held;
        return {std::move(image), held};
    }

    void grab_on_pulses(const std::string& input, Duration exposure, const PulseListener& listener,
                        const Abandoned& abandoned) override {
        // This also waits out the frames in which a new exposure does not yet hold.
        if (exposure != asked_ || stale_ > 0) grab(exposure, abandoned);
        const Duration held = ask(arv_camera_get_exposure_time) * 1_us;
        ask(arv_camera_stop_acquisition);
        is_on_line_ = true;
        ask(arv_camera_set_trigger, input.c_str());
        constexpr double room = 128e6;
        start(static_cast<int>(std::clamp<double>(room / ask(arv_camera_get_payload), few_buffers, 128)));
        listener.armed();
        std::int64_t wraps = 0;
        for (std::uint64_t last_id = 0; !abandoned;) {
            const Owned<ArvBuffer> buffer = stream_->next(10_ms);
            if (!buffer || !is_whole(buffer.get())) continue;
            if (arv_buffer_get_timestamp(buffer.get()) == arv_buffer_get_system_timestamp(buffer.get())) {
                throw Error(Cause::instrument, "the camera gives its frames no timestamps, so they cannot be paired",
                            "Remove it from 'triggers'");
            }
            // GigE Vision counts from 1 to 65535.
            const std::uint64_t id = arv_buffer_get_frame_id(buffer.get());
            if (last_id <= 0xFFFF && id + 0x8000 < last_id) ++wraps;
            last_id = id;
            listener.frame({image_of(buffer.get()), held}, stamp_of(buffer.get()),
                           static_cast<std::int64_t>(id) + wraps * 0xFFFF);
        }
    }

private:
    template <class Function, class... Arguments>
    std::invoke_result_t<Function, ArvCamera*, Arguments..., GError**> ask(Function function, Arguments... arguments) {
        return call(function, camera_.get(), arguments...);
    }
    bool has(const std::string& feature) { return ask(arv_camera_is_feature_available, feature.c_str()) != 0; }
    std::string text(const char* feature) { return has(feature) ? text_of(ask(arv_camera_get_string, feature)) : ""; }

    void identify() {
        Identity& identity = description_.identity;
        identity = {text("DeviceVendorName") + " " + text("DeviceModelName"),
                    text_of(ask(arv_camera_get_device_serial_number)), text("DeviceFirmwareVersion")};
        if (options_.serial.empty() || options_.serial == identity.serial) return;
        throw Error(
            Cause::instrument,
            fmt::format("the {} has serial number {:?}, not {:?}", identity.model, identity.serial, options_.serial),
            "Check the cables and the address");
    }

    void set_format() {
        guint count = 0;
        const std::shared_ptr<gint64> codes(ask(arv_camera_dup_available_pixel_formats, &count), g_free);
        // A camera may list tiles that it has only when flipped, so the present format comes first.
        std::vector<std::uint32_t> all{ask(arv_camera_get_pixel_format)};
        all.insert(all.end(), codes.get(), codes.get() + count);
        std::vector<std::optional<PixelFormat>> offered(all.size());
        std::ranges::transform(all, offered.begin(), from_genicam);
        const std::optional<PixelFormat> present = offered[0];
        for (auto& other : offered) {
            const bool both_colour = present && other && std::max(present->mosaic, other->mosaic) != Mosaic::mono;
            if (both_colour && other->mosaic != present->mosaic) other.reset();
        }
        code_ = all[options_.choose(offered)];
        ask(arv_camera_set_pixel_format, code_);
        description_.pixels = *from_genicam(code_);
    }

    void set_region() {
        const bool movable = ask(arv_camera_is_region_offset_available) != 0;
        ask(arv_camera_set_region, 0, 0, 0, 0);
        Shape least;
        Shape most;
        ask(arv_camera_get_height_bounds, &least.rows, &most.rows);
        ask(arv_camera_get_width_bounds, &least.columns, &most.columns);
        const Region wanted = options_.framing.region_within({0, 0, most});
        const Span down = covering({wanted.top, wanted.shape.rows}, most.rows, least.rows,
                                   movable ? ask(arv_camera_get_y_offset_increment) : most.rows,
                                   ask(arv_camera_get_height_increment));
        const Span across = covering({wanted.left, wanted.shape.columns}, most.columns, least.columns,
                                     movable ? ask(arv_camera_get_x_offset_increment) : most.columns,
                                     ask(arv_camera_get_width_increment));
        Region& region = description_.region;
        const auto read_back = [&] {
            ask(arv_camera_get_region, &region.left, &region.top, &region.shape.columns, &region.shape.rows);
        };
        // On a camera with a fixed frame, even its own size cannot be written.
        read_back();
        if (region != Region{down.start, across.start, {down.length, across.length}})
            ask(arv_camera_set_region, across.start, down.start, across.length, down.length);
        read_back();
        if (!row_bytes(description_.pixels, region.shape.columns)) throw misfit(description_);
    }

    void set_gain() {
        description_.has_gain = ask(arv_camera_is_gain_available) != 0;
        if (!description_.has_gain && !options_.gain) return;
        if (!description_.has_gain) throw Error(Cause::instrument, "the camera has no gain", "Leave 'gain' out");
        Range<double> range{};
        ask(arv_camera_get_gain_bounds, &range.low, &range.high);
        const double wanted = options_.gain.value_or(std::max(range.low, 0.0));
        require_within("the gain", wanted, {std::max(range.low, 0.0), range.high}, Dimension::number);
        ask(arv_camera_set_gain, wanted);
    }

    void describe_timing() {
        Range<double> microseconds{};
        ask(arv_camera_get_exposure_time_bounds, &microseconds.low, &microseconds.high);
        description_.exposures = {std::max(microseconds.low, 1.0) * 1_us, microseconds.high * 1_us};
        description_.frame_time = 1_s * ask(arv_camera_get_payload) / bytes_per_second;
        if (!triggered_ && ask(arv_camera_is_frame_rate_available) != 0) {
            const double rate = ask(arv_camera_get_frame_rate);
            if (rate > 0) description_.frame_time = std::max(description_.frame_time, 1_s / rate);
        }
        description_.frames_per_capture = triggered_ ? 1 : 2 + std::max(options_.lag, 1);
        slowest_ = ask(arv_camera_get_exposure_time) * 1_us;
    }

    Duration longest_exposure() {
        Range<double> microseconds{};
        ask(arv_camera_get_exposure_time_bounds, &microseconds.low, &microseconds.high);
        return microseconds.high * 1_us;
    }

    /// On a camera whose frame rate has no switch, the rate caps the exposure. Then it has to follow the exposure.
    void allow_slow_frames() {
        if (!can_set(camera_.get(), frame_rate)) return;
        Range<double> rates{};
        ask(arv_camera_get_float_bounds, frame_rate, &rates.low, &rates.high);
        const double usual = ask(arv_camera_get_float, frame_rate);
        const bool can_be_slower = rates.low > 0 && rates.low < usual;
        if (!can_be_slower) return;
        ask(arv_camera_set_float, frame_rate, rates.low);
        const Duration longest = longest_exposure();
        ask(arv_camera_set_float, frame_rate, usual);
        if (longest <= description_.exposures.high) return;
        description_.exposures.high = longest;
        frame_rates_ = {rates.low, rates.high};
    }

    void set_exposure(Duration exposure) {
        if (!frame_rates_) return ask(arv_camera_set_exposure_time, exposure / 1_us);
        // Each of the two caps the other, so the one that makes room goes first.
        const double rate =
            std::max(1_s / std::max(exposure * 1.05 + 1_ms, description_.frame_time), frame_rates_->low);
        const bool slows_down = rate < ask(arv_camera_get_float, frame_rate);
        if (slows_down) ask(arv_camera_set_float, frame_rate, rate);
        ask(arv_camera_set_exposure_time, exposure / 1_us);
        if (slows_down) return;
        ask(arv_camera_get_float_bounds, frame_rate, &frame_rates_->low, &frame_rates_->high);
        ask(arv_camera_set_float, frame_rate, std::min(rate, frame_rates_->high));
    }

    void describe_triggers(std::optional<Duration> readout) {
        description_.recovery_time = readout.value_or(1_s * ask(arv_camera_get_payload) / bytes_per_second);
        if (!has("TriggerSource")) return;
        guint count = 0;
        const std::shared_ptr<const char*> sources(ask(arv_camera_dup_available_trigger_sources, &count), g_free);
        for (const std::string_view source : std::span(sources.get(), count)) {
            if (source != "Software") description_.trigger_inputs.emplace_back(source);
        }
    }

    void set_usual_trigger() {
        if (triggered_) ask(arv_camera_set_trigger, "Software");
        if (!triggered_ && has("TriggerMode")) ask(arv_camera_clear_triggers);
        is_on_line_ = false;
    }

    void start(int buffers = few_buffers) {
        owes_frame_ = false;
        clock_offset_.reset();
        started_ = monotonic_now();
        stream_.emplace(camera_.get(), buffers);
        stream_->allow_for(slowest_);
        ask(arv_camera_start_acquisition);
    }

    void restart() {
        ask(arv_camera_stop_acquisition);
        if (is_on_line_) set_usual_trigger();
        start();
    }

    Owned<ArvBuffer> await(Duration limit, const Abandoned& abandoned) {
        const FrameWait wait(limit, abandoned);
        Owned<ArvBuffer> buffer = stream_->next(0_s);
        for (std::optional<Duration> slice; !buffer && (slice = wait.next());) buffer = stream_->next(*slice);
        if (buffer) owes_frame_ = false;
        if (buffer && is_whole(buffer.get()) && stamp_of(buffer.get()) > 0_s) {
            const Duration offset = monotonic_now() - stamp_of(buffer.get());
            clock_offset_ = std::min(clock_offset_.value_or(offset), offset);
        }
        return buffer;
    }

    /// Drops a free-running camera's frames up to the one that is under way now, wherever the older ones have waited.
    /// False if their timestamps cannot tell which that is.
    bool skip_old_frames(const Abandoned& abandoned) {
        constexpr int most_old_frames = 32;
        const Duration called = monotonic_now();
        if (!clock_offset_ || called - started_ > longest_free_stream) return false;
        for (int count = 0; count < most_old_frames; ++count) {
            const Owned<ArvBuffer> buffer = await(slowest_ + description_.frame_time + options_.timeout, abandoned);
            if (!buffer) return false;
            if (is_whole(buffer.get()) && stamp_of(buffer.get()) + clock_offset_.value() >= called) return true;
        }
        return false;
    }

    Owned<ArvBuffer> next_frame(const Abandoned& abandoned) {
        const Duration limit = slowest_ + description_.frame_time + options_.timeout;
        // A camera that is not ready ignores a trigger, and a small frame can be lost whole. So there is a second try.
        for (const bool again : {false, true}) {
            if (again) restart();
            if (triggered_) {
                owes_frame_ = true;
                frame_due_ = monotonic_now() + limit;
                ask(arv_camera_software_trigger);
            }
            if (auto buffer = await(limit, abandoned)) return buffer;
        }
        throw Error(Cause::timeout, "no frame came in two waits of " + to_string(limit),
                    "Check the cable, and that a firewall lets the camera's UDP packets in");
    }

    RawImage fresh_image(const Abandoned& abandoned) {
        for (int damaged = 0; damaged <= most_damaged_frames;) {
            const Owned<ArvBuffer> buffer = next_frame(abandoned);
            if (stale_ > 0) {
                --stale_;
            } else if (is_whole(buffer.get())) {
                return image_of(buffer.get());
            } else {
                ++damaged;
            }
        }
        throw Error(Cause::link_lost, "the camera's frames arrive with packets missing",
                    "Raise net.core.rmem_max to twice a frame's size, or slow the camera with the feature GevSCPD");
    }

    RawImage image_of(ArvBuffer* buffer) const {
        const Shape shape{arv_buffer_get_image_height(buffer), arv_buffer_get_image_width(buffer)};
        if (shape != description_.region.shape || arv_buffer_get_image_pixel_format(buffer) != code_)
            throw misfit(description_);
        std::size_t size = 0;
        const auto* bytes = static_cast<const char*>(arv_buffer_get_image_data(buffer, &size));
        int row_padding = 0;
        int frame_padding = 0;
        arv_buffer_get_image_padding(buffer, &row_padding, &frame_padding);
        const std::size_t stride = *row_bytes(description_.pixels, shape.columns) + row_padding;
        auto image = unpack({bytes, size}, description_.pixels, shape, stride);
        if (!image) throw misfit(description_);
        return std::move(*image);
    }

    Options options_;
    Owned<ArvCamera> camera_;
    std::optional<Stream> stream_;
    Description description_;
    std::uint32_t code_ = 0;
    bool triggered_ = false;
    bool is_on_line_ = false;  ///< It was left waiting for pulses.
    bool unreachable_ = false;
    bool owes_frame_ = false;
    Duration frame_due_;
    Duration started_;
    std::optional<Duration> clock_offset_;  ///< From a timestamp to the soonest that its frame is here.
    std::optional<Duration> asked_;
    std::optional<Range<double>> frame_rates_;  ///< Where the rate has to follow the exposure.
    Duration slowest_;                          ///< The longest exposure that a frame under way can have.
    int stale_ = 0;                             ///< Frames to drop before one can be trusted.
};

}  // namespace

std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context&) {
    Options options(entry, {"address", "serial", "trigger", "features", "readout"});
    Setup setup{entry.options.get<std::string>("address", ""), entry.options.get("trigger", true)};
    if (entry.options.find("address") && !is_ipv4_address(setup.address))
        entry.options["address"].fail("this is not an IPv4 address", "Give it as in 192.168.1.30");
    if (const auto readout = entry.options.find("readout"))
        setup.readout = read_within<Duration>("the readout", *readout, {0_s, 10_s});
    if (const auto features = entry.options.find("features")) {
        for (const auto& [name, value] : features->entries())
            setup.features.push_back({name, value.text(), value.place()});
    }
    return camera::make_camera(std::move(options),
                               [setup](const Options& given) { return std::make_unique<Acquisition>(setup, given); });
}

}  // namespace lightbench::drivers::genicam

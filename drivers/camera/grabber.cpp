#include "drivers/camera/grabber.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "drivers/ranges.hpp"
#include "drivers/triggering.hpp"

namespace lightbench::drivers::camera {
namespace {

/// For a library's calls that wait for no frame.
constexpr Duration longest_call = 20_s;
/// A capture may wait in vain for an abandoned capture's frame, and then twice for its own.
constexpr int most_silences = 3;

const yaml::Node& allow_camera_keys(const DeviceEntry& entry, std::vector<std::string> keys) {
    keys.insert(keys.end(), {"pitch", "region", "flip", "bits", "gain", "lag", "timeout"});
    return entry.allow_keys(std::move(keys));
}

Grabber& opened(const std::unique_ptr<Grabber>& grabber) {
    if (!grabber) throw Error(Cause::link_lost, "the camera is closed", "Connect again");
    return *grabber;
}

class GrabbingCamera final : public Device, public Camera, public TriggeredCamera {
public:
    GrabbingCamera(Options options, Opener open) : options_(std::move(options)), open_(std::move(open)) {}

    Task<Identity> connect() override {
        const auto found = std::make_shared<Description>();
        const Call open = [found, options = options_, open = open_, known = format_](auto& grabber, const Abandoned&) {
            grabber.reset();
            auto fresh = open(options);
            *found = fresh->description();
            const SensorFormat format = options.framing.format_of(found->region, found->pixels);
            if (known && *known != format) {
                throw Error(Cause::instrument,
                            fmt::format("the frames were {}, and are now {}", describe(*known), describe(format)),
                            "Put the camera back as it was, or restart the daemon");
            }
            grabber = std::move(fresh);
        };
        co_await within(longest_call + longest_exposure_, "opening the camera", grabber_.run(open));
        description_ = *found;
        if (!format_) trigger_inputs_ = found->trigger_inputs;
        format_ = options_.framing.format_of(found->region, found->pixels);
        options_.serial = found->identity.serial;
        co_return found->identity;
    }

    Parts parts() override {
        Parts parts{.camera = this};
        // Only the bench file sets it, since calibrations depend on it.
        if (description_.has_gain) parts.settings.push_back({.name = "gain", .read = [this] { return gain(); }});
        return parts;
    }

private:
    using Call = Confined<Grabber>::Call;

    SensorFormat format() const override { return *format_; }
    Range<Duration> exposure_range() const override { return description_.exposures; }
    Duration usual_exposure() const override {
        return std::clamp(10_ms, description_.exposures.low, description_.exposures.high);
    }
    Duration readout_time() const override { return description_.frame_time * description_.frames_per_capture; }

    Task<Frame> capture(Duration exposure) override {
        require_within("the exposure", exposure, exposure_range());
        longest_exposure_ = std::max(longest_exposure_, exposure);
        const auto frame = std::make_shared<Frame>();
        const Call grab = [frame, exposure, framing = options_.framing](auto& grabber, const Abandoned& abandoned) {
            Grabbed grabbed = opened(grabber).grab(exposure, abandoned);
            const Region region = grabber->description().region;
            *frame = {std::make_shared<RawImage>(framing.apply(std::move(grabbed.pixels), region)), grabbed.exposure};
        };
        // Each frame has its own deadline. This one is for a library that hangs.
        const int most_frames = options_.lag + 2 + most_damaged_frames;
        const Duration frames_time = most_frames * (longest_exposure_ + description_.frame_time);
        co_await within(longest_call + frames_time + most_silences * options_.timeout, "the capture",
                        grabber_.run(grab));
        co_return *frame;
    }

    std::vector<std::string> trigger_inputs() const override { return trigger_inputs_; }
    Duration recovery_time() const override { return description_.recovery_time; }

    Task<> stream(std::string input, Duration exposure, std::shared_ptr<FrameQueue> frames) override {
        require_within("the exposure", exposure, exposure_range());
        longest_exposure_ = std::max(longest_exposure_, exposure);
        const Call grab = [input, exposure, frames, framing = options_.framing](auto& grabber,
                                                                                const Abandoned& abandoned) {
            const Region region = opened(grabber).description().region;
            const auto add = [&](Grabbed grabbed, Duration time, std::int64_t number) {
                const auto pixels = std::make_shared<RawImage>(framing.apply(std::move(grabbed.pixels), region));
                frames->add({{pixels, grabbed.exposure}, time, number});
            };
            grabber->grab_on_pulses(input, exposure, {[&] { frames->note_working(); }, add}, abandoned);
        };
        co_await grabber_.run(grab);
    }

    Task<double> gain() {
        const auto value = std::make_shared<double>();
        const Call read = [value](auto& grabber, const Abandoned&) { *value = opened(grabber).gain(); };
        co_await within(longest_call + (options_.lag + 2) * longest_exposure_, "reading the gain", grabber_.run(read));
        co_return *value;
    }

    Options options_;
    Opener open_;
    Confined<Grabber> grabber_;
    Description description_;
    std::vector<std::string> trigger_inputs_;  ///< Any thread reads these, so connecting again leaves them alone.
    std::optional<SensorFormat> format_;
    Duration longest_exposure_;
};

}  // namespace

void Grabber::grab_on_pulses(const std::string&, Duration, const PulseListener&, const Abandoned&) {
    throw Error(Cause::instrument, "the camera has no trigger input");
}

Options::Options(const DeviceEntry& entry, std::vector<std::string> own_keys)
    : framing(allow_camera_keys(entry, std::move(own_keys))), serial(entry.options.get<std::string>("serial", "")) {
    if (const auto node = entry.options.find("bits")) bits = static_cast<int>(node->integer(8, 16));
    if (const auto node = entry.options.find("gain")) gain = node->as<double>();
    if (const auto node = entry.options.find("lag")) lag = static_cast<int>(node->integer(0, 32));
    if (const auto node = entry.options.find("timeout"))
        timeout = read_within<Duration>("the timeout", *node, {10_ms, 15_s});
}

std::size_t Options::choose(const std::vector<std::optional<PixelFormat>>& offered) const {
    // 16 bits are mostly a wider box for fewer, whose full scale is then unknown.
    const auto merit = [&](const std::optional<PixelFormat>& format) {
        if (!format || (bits && format->bits != *bits)) return 0;
        return (format->mosaic != Mosaic::mono ? 100 : 0) + (format->bits == 16 ? 9 : format->bits);
    };
    const auto best = std::ranges::max_element(offered, {}, merit);
    if (best != offered.end() && merit(*best) > 0) return best - offered.begin();
    std::vector<int> depths;
    for (const auto& format : offered) {
        if (format && std::ranges::count(depths, format->bits) == 0) depths.push_back(format->bits);
    }
    if (depths.empty()) {
        throw Error(Cause::instrument, "the camera offers only processed video, and no raw format",
                    "Serve it through its maker's library, as a remote-camera");
    }
    throw Error(Cause::out_of_range, fmt::format("the camera has no raw format of {} bits", *bits),
                fmt::format("Give 'bits' as {}", fmt::join(depths, " or ")));
}

std::optional<Duration> FrameWait::next() const {
    if (abandoned_) throw Error(Cause::cancelled, "cancelled");
    const Duration left = end_ - monotonic_now();
    return left > 0_s ? std::optional(std::clamp(left, 1_ms, 50_ms)) : std::nullopt;
}

Error misfit(const Description& description) {
    return {Cause::instrument,
            fmt::format("a frame does not hold {} x {} values of {} bits", description.region.shape.rows,
                        description.region.shape.columns, description.pixels.bits),
            "Choose another format with 'bits'"};
}

std::unique_ptr<Device> make_camera(Options options, Opener open) {
    return std::make_unique<GrabbingCamera>(std::move(options), std::move(open));
}

}  // namespace lightbench::drivers::camera

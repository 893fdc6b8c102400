#include "drivers/ideal/ideal.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "drivers/camera/framing.hpp"
#include "drivers/countermand.hpp"
#include "drivers/grey_projector.hpp"
#include "drivers/pattern.hpp"
#include "drivers/ranges.hpp"

namespace lightbench::drivers::ideal {
namespace {

Duration wait_of(const yaml::Node& options, std::string_view key) {
    const auto time = options.get(key, 0_s);
    if (time < 0_s) options[key].fail(std::string(key) + " is negative", "Give a time of zero or more");
    return time;
}

int integer_of(const yaml::Node& options, std::string_view key, int least, int most, int otherwise) {
    const auto found = options.find(key);
    return found ? static_cast<int>(found->integer(least, most)) : otherwise;
}

Shape shape_of(const yaml::Node& options, Shape otherwise) {
    const auto pixels = options.find("pixels");
    return pixels ? camera::shape_of(*pixels) : otherwise;
}

class IdealDevice : public Device {
public:
    bool is_ideal() const override { return true; }
    Task<Identity> connect() override {
        const Identity identity{"ideal", "", ""};
        co_return identity;
    }
};

template <class Q>
class IdealAxis final : public IdealDevice, Axis<Q> {
public:
    IdealAxis(const DeviceEntry& entry, std::string parameter)
        : parameter_(std::move(parameter)), move_time_(wait_of(entry.allow_keys({"move_time"}), "move_time")) {}

    Parts parts() override { return {.axes = {{parameter_, static_cast<Axis<Q>*>(this)}}}; }

private:
    Range<Q> travel() const override { return {Q::from_si(unbounded.low), Q::from_si(unbounded.high)}; }
    Duration move_time(Q) const override { return move_time_; }
    Task<> move_to(Q target) override {
        co_await sleep_for(move_time_);
        position_ = target;
    }
    Task<Q> position() override { co_return position_; }
    Task<> halt() override { co_return; }
    Task<> home() override { return move_to(Q{}); }
    Task<bool> homed() override { co_return true; }

    std::string parameter_;
    Duration move_time_;
    Q position_;
};

class IdealMeter final : public IdealDevice, Meter {
public:
    explicit IdealMeter(const yaml::Node& options)
        : exposure_(wait_of(options, "exposure")), analysis_(wait_of(options, "analysis")) {
        const auto reading = options.find("reading");
        if (reading && reading->is_map() && !reading->entries().empty()) {
            for (const auto& [name, node] : reading->entries()) {
                node.blame([&] { require_plain_name(name); });
                add(quantity_of(node));
                channels_.back().name = name;
            }
        } else {
            add(reading ? quantity_of(*reading) : AnyQuantity{(1_mW).si(), Dimension::power});
        }
    }

    Parts parts() override { return {.meter = this}; }

private:
    static AnyQuantity quantity_of(const yaml::Node& node) {
        const auto quantity = parse_quantity(node.text());
        if (!quantity) node.fail("\"" + node.text() + "\" is not a quantity", "Give one such as 1 mW or 2 V");
        return *quantity;
    }
    void add(AnyQuantity reading) {
        channels_.push_back(channel_of(reading.dimension));
        readings_.push_back(reading.si);
    }

    Duration readout_time() const override { return exposure_; }
    Duration analysis_time() const override { return analysis_; }
    std::vector<Channel> channels() const override { return channels_; }
    Task<std::vector<double>> read_channels() override {
        co_await sleep_for(exposure_);
        co_return readings_;
    }

    Duration exposure_;
    Duration analysis_;
    std::vector<Channel> channels_;
    std::vector<double> readings_;
};

/// It cycles through a few spectra of one broad line, with shot noise, whatever the exposure.
class IdealSpectrometer final : public IdealDevice, ArrayDetector {
public:
    explicit IdealSpectrometer(const yaml::Node& options)
        : format_{{"wavelength", Dimension::length},
                  {channel_of(Dimension::counts)},
                  Range<Duration>{0_s, 3600_s},
                  wait_of(options, "exposure")},
          analysis_(wait_of(options, "analysis")) {
        Range<Length> band{400_nm, 900_nm};
        if (const auto ends = options.find("wavelengths")) {
            band = {ends->items(2)[0].as<Length>(), ends->items(2)[1].as<Length>()};
            if (band.low <= 0_nm || band.low >= band.high)
                ends->fail("this is not a band of wavelengths", "Give the shortest, and then the longest");
        }
        const int pixels = integer_of(options, "pixels", 2, longest_array, 2048);
        std::mt19937_64 random(1);
        for (int pixel = 0; pixel < pixels; ++pixel) {
            const double share = pixel / (pixels - 1.0);
            format_.axis.values.push_back(std::lerp(band.low.si(), band.high.si(), share));
            std::poisson_distribution<int> counts(1000 + 30'000 * std::exp(-12.5 * std::pow(share - 0.5, 2)));
            for (std::vector<double>& spectrum : spectra_) spectrum.push_back(counts(random));
        }
    }

    Parts parts() override { return {.array = this}; }

private:
    const ArrayFormat& array_format() const override { return format_; }
    Duration readout_time() const override { return {}; }
    Duration analysis_time() const override { return analysis_; }
    Task<Traces> acquire(Duration exposure) override {
        co_await sleep_for(exposure);
        co_return Traces(1, spectra_.at(taken_++ % spectra_.size()));
    }

    ArrayFormat format_;
    Duration analysis_;
    std::array<std::vector<double>, 3> spectra_;
    std::size_t taken_ = 0;
};

using Frames = std::vector<std::shared_ptr<const RawImage>>;

/// A broad spot, with shot and read noise.
Frames noisy_spots(const SensorFormat& format) {
    constexpr int frame_count = 3;
    constexpr float counts_per_electron = 0.25F;
    constexpr float read_noise = 3;
    std::mt19937_64 random(1);
    std::uint64_t bits = 0;
    std::vector<float> normal(1 << 16);
    std::ranges::generate(normal, [&, draw = std::normal_distribution<float>()]() mutable { return draw(random); });
    const auto profile = [](int index, int count) {
        return std::exp(-12.5F * std::pow(1.0F * index / count - 0.5F, 2.0F));
    };
    std::vector<float> across(format.shape.columns);
    for (int x = 0; x < format.shape.columns; ++x) across[x] = profile(x, format.shape.columns);
    const auto white = static_cast<float>((1 << format.bits) - 1);
    Frames frames;
    for (int index = 0; index < frame_count; ++index) {
        auto frame = std::make_shared<RawImage>(format.shape);
        for (int y = 0; y < frame->rows(); ++y) {
            const float peak = white / 2 * profile(y, frame->rows());
            for (int x = 0; x < frame->columns(); ++x) {
                bits = x % 4 == 0 ? random() : bits >> 16;
                const float signal = peak * across[x];
                const float noise = std::sqrt(signal * counts_per_electron + read_noise * read_noise);
                const float value = white / 64 + signal + noise * normal[bits & 0xFFFF];
                (*frame)(y, x) = static_cast<std::uint16_t>(std::clamp(value, 0.0F, white));
            }
        }
        frames.push_back(std::move(frame));
    }
    return frames;
}

/// It cycles through a few frames, since drawing noise is slower than anything that it serves to time.
class IdealCamera final : public IdealDevice, Camera {
public:
    explicit IdealCamera(const yaml::Node& options)
        : format_{shape_of(options, {512, 512}), Mosaic::mono, integer_of(options, "bits", 8, 16, 12), 1_um},
          exposure_(wait_of(options, "exposure")),
          analysis_(wait_of(options, "analysis")) {}

    Task<Identity> connect() override {
        if (frames_.empty()) {
            const auto drawn = std::make_shared<Frames>();
            const std::function<void()> draw = [drawn, format = format_] { *drawn = noisy_spots(format); };
            co_await off_loop(draw);
            frames_ = *drawn;
        }
        co_return co_await IdealDevice::connect();
    }
    Parts parts() override { return {.camera = this}; }

private:
    SensorFormat format() const override { return format_; }
    Range<Duration> exposure_range() const override { return {0_s, 3600_s}; }
    Duration usual_exposure() const override { return exposure_; }
    Duration readout_time() const override { return {}; }
    Duration analysis_time() const override { return analysis_; }
    Task<Frame> capture(Duration exposure) override {
        co_await sleep_for(exposure);
        const Frame frame{frames_[taken_++ % frames_.size()], exposure};
        co_return frame;
    }

    SensorFormat format_;
    Duration exposure_;
    Duration analysis_;
    Frames frames_;
    std::size_t taken_ = 0;
};

class IdealLight final : public IdealDevice, LightSource {
public:
    enum class Role { source, shutter };
    IdealLight(Role role, const yaml::Node& options) : role_(role), warm_up_(wait_of(options, "warm_up")) {}

    Parts parts() override { return role_ == Role::source ? Parts{.source = this} : Parts{.shutter = this}; }

private:
    Task<> set_lit(bool lit) override {
        if (lit) {
            const auto still_wanted = turned_off_.watch();
            co_await sleep_for(warm_up_);
            still_wanted();
        } else {
            turned_off_.issue();
        }
        lit_ = lit;
    }
    Task<bool> lit() override { co_return lit_; }
    Setting power() override {
        return {"power",
                Dimension::fraction,
                {0, 1},
                [this] { return level(); },
                [this](double to) { return set_level(to); }};
    }
    Task<double> level() const { co_return level_; }
    Task<> set_level(double level) {
        level_ = level;
        co_return;
    }

    Role role_;
    Duration warm_up_;
    Countermand turned_off_;
    bool lit_ = false;
    double level_ = 0;
};

class IdealFilter final : public IdealDevice, TunableFilter {
public:
    Parts parts() override { return {.filter = this}; }

private:
    Range<Length> wavelength_range() const override { return {200_nm, 20_um}; }
    int most_lines() const override { return 8; }
    Task<> set_lines(std::vector<SpectralLine> lines) override {
        lines_ = lines_to_light(*this, std::move(lines));
        co_return;
    }
    Task<std::vector<SpectralLine>> lines() override { co_return lines_; }
    Task<> set_passing(bool passing) override {
        passing_ = passing;
        co_return;
    }
    Task<bool> passing() override { co_return passing_; }

    std::vector<SpectralLine> lines_;
    bool passing_ = false;
};

class IdealProjector final : public IdealDevice, public Projector, public GreyProjector {
public:
    explicit IdealProjector(const yaml::Node& options) : shape_(shape_of(options, {1080, 1920})) {
        if (const auto levels = options.find("levels")) levels_ = static_cast<int>(levels->integer(2, most_levels));
    }

    Parts parts() override { return {.projector = this}; }

private:
    Shape shape() const override { return shape_; }
    Task<> show(std::shared_ptr<const Pattern> pattern) override {
        require_mirror_shape(pattern->shape(), shape_);
        shown_ = pattern;
        co_return;
    }
    int levels() const override { return levels_; }
    std::shared_ptr<const Pattern> shown() const override { return shown_; }

    Shape shape_;
    int levels_ = 0;
    std::shared_ptr<const Pattern> shown_;
};

}  // namespace

std::unique_ptr<Device> make_axis(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealAxis<Length>>(entry, "position");
}

std::unique_ptr<Device> make_rotator(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealAxis<Angle>>(entry, "angle");
}

std::unique_ptr<Device> make_meter(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealMeter>(entry.allow_keys({"exposure", "analysis", "reading"}));
}

std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealCamera>(entry.allow_keys({"pixels", "bits", "exposure", "analysis"}));
}

std::unique_ptr<Device> make_spectrometer(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealSpectrometer>(entry.allow_keys({"pixels", "wavelengths", "exposure", "analysis"}));
}

std::unique_ptr<Device> make_source(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealLight>(IdealLight::Role::source, entry.allow_keys({"warm_up"}));
}

std::unique_ptr<Device> make_shutter(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealLight>(IdealLight::Role::shutter, entry.allow_keys({}));
}

std::unique_ptr<Device> make_filter(const DeviceEntry& entry, Context&) {
    entry.allow_keys({});
    return std::make_unique<IdealFilter>();
}

std::unique_ptr<Device> make_projector(const DeviceEntry& entry, Context&) {
    return std::make_unique<IdealProjector>(entry.allow_keys({"pixels", "levels"}));
}

}  // namespace lightbench::drivers::ideal

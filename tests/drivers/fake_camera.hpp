#pragma once

#include <atomic>
#include <deque>

#include "drivers/camera/pixel_codec.hpp"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {

/// A stand-in for a camera with an RGGB sensor. Its frames tell what they were taken of, and for how long.
class FakeCamera {
public:
    static constexpr Shape sensor{24, 32};
    /// Only red is this bright.
    static constexpr int least_red = 100;

    struct Shot {
        int scene = 0;
        int exposure_ms = 0;
    };

    /// Red gives its place, the greens the scene and the exposure, and blue nothing.
    static int level(int y, int x, Shot shot) {
        if (y % 2 == 0) return x % 2 == 0 ? least_red + (y * sensor.columns + 2 * x) / 4 % 150 : shot.scene;
        return x % 2 == 0 ? shot.exposure_ms % least_red : 0;
    }

    virtual ~FakeCamera() = default;
    /// The real driver, on this camera. `keys` are added to its entry.
    virtual std::unique_ptr<drivers::Device> driver(const std::string& keys) = 0;
    virtual void plug(bool in) = 0;
    virtual void damage_frames(bool on) = 0;
    /// Lets the frames pile up that it makes unasked.
    virtual void run_free() {}

    std::atomic<int> scene = 0;
    std::atomic<int> lag = 0;  ///< Frames between a change and the first that shows it.
    std::atomic<int> frames = 0;

protected:
    /// What the next frame shows, `now` being what is asked for.
    Shot delayed(Shot now, int by) {
        history_.push_front(now);
        history_.resize(8, now);
        ++frames;
        return history_.at(by);
    }

private:
    std::deque<Shot> history_;
};

/// A row as its format's description has it.
inline std::string packed(const std::vector<int>& row, int bits, drivers::camera::Packing packing) {
    using enum drivers::camera::Packing;
    std::vector<bool> stream;
    const auto put = [&](int value, int count) {
        for (int bit = 0; bit < count; ++bit) stream.push_back((value >> bit & 1) != 0);
    };
    const std::size_t group = packing == mipi ? 8 / (bits - 8) : 1;
    for (std::size_t x = 0; x < row.size(); x += group) {
        if (packing != mipi) put(row[x], packing == none && bits > 8 ? 16 : bits);
        for (std::size_t at = x; packing == mipi && at < x + group; ++at) put(row[at] >> (bits - 8), 8);
        for (std::size_t at = x; packing == mipi && at < x + group; ++at) put(row[at], bits - 8);
    }
    std::string bytes(stream.size() / 8, '\0');
    for (std::size_t bit = 0; bit < stream.size(); ++bit) bytes[bit / 8] |= static_cast<char>(stream[bit] << bit % 8);
    return bytes;
}

struct V4l2Traits {
    int bits = 10;
    bool packed = true;
    bool planar = false;
    bool usb = false;           ///< Its exposure is in steps of 100 us, not in lines.
    bool blind_host = false;    ///< The controls are on a sub-device, and the host offers every colour tile.
    bool told_sensor = true;    ///< Whether the entry names that sub-device.
    int flips = 0;              ///< Left on by another program: 1 is left-right, 2 top-bottom.
    bool left_aligned = false;  ///< Values lie in the high bits of a word, against the format's description.
    bool processed = false;     ///< It offers only YUYV.
    bool imx296 = false;        ///< It has that sensor's timing, and a fixed maximum for its exposure.
};

/// Stands in for the system calls.
std::unique_ptr<FakeCamera> fake_v4l2(V4l2Traits traits);

/// Aravis's own fake camera, on loopback. It offers 8 bits, and BayerRG12p.
class FakeGigeCamera : public FakeCamera {
public:
    /// The product of its two factors.
    virtual unsigned binning() = 0;
    /// Of a feature of `fake_gige`'s `colour` camera.
    virtual unsigned colour_register(int index) = 0;
    /// To which it sends its frames. Each stream has its own.
    virtual int stream_port() = 0;
    /// A pulse on Line0, at this time of its clock. False if it does not wait for one.
    virtual bool pulse(Duration time) = 0;

    std::atomic<int> frames_to_lose = 0;     ///< With all their packets.
    std::atomic<bool> sends_strays = false;  ///< Before each frame, a packet of a kind that Aravis does not know.
};

struct GigeTraits {
    bool colour = false;              ///< It has a Basler's preset, colour space and balance, all in force.
    bool rate_caps_exposure = false;  ///< Its exposure is no longer than its frame, whose rate has no switch.
};

std::unique_ptr<FakeGigeCamera> fake_gige(bool triggered, GigeTraits traits = {});

}  // namespace lightbench::testing

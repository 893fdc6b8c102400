#include <linux/v4l2-subdev.h>
#include <linux/videodev2.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <random>
#include <thread>

#include "drivers/v4l2/v4l2.hpp"
#include "tests/drivers/fake_camera.hpp"

namespace lightbench::testing {
namespace {

using drivers::camera::Packing;

/// Makes a frame whenever it is polled. Its timing is an IMX219's.
class FakeV4l2 final : public FakeCamera, public drivers::v4l2::System {
public:
    explicit FakeV4l2(V4l2Traits traits) : traits_(traits) { power_up(); }
    /// A cancelled call may still hold a node.
    ~FakeV4l2() override {
        while (nodes_.use_count() > 1) std::this_thread::yield();
    }

    std::unique_ptr<drivers::Device> driver(const std::string& keys) override {
        const std::string named = traits_.blind_host && traits_.told_sensor ? "sensor: /dev/v4l-subdev0, " : "";
        const std::string entry = "{driver: v4l2, port: /dev/video0, pitch: 1.12 um, " + named + keys + "}";
        return drivers::v4l2::make_camera_on({nodes_, this},
                                             {"camera", yaml::Node::parse(File::from_bytes("bench.yaml", entry))});
    }
    void plug(bool in) override {
        const std::scoped_lock lock(mutex_);
        plugged_ = in;
        power_up();
    }
    void damage_frames(bool on) override { damaging_ = on; }
    void run_free() override {
        for (int frame = 0; frame < 10; ++frame) make_frame();
    }

    int open(const std::string& path) override {
        errno = ENOENT;
        if (!plugged_) return -1;
        return path == "/dev/video0" ? video : subdevice;
    }
    void close(int descriptor) override {
        const std::scoped_lock lock(mutex_);
        if (descriptor == video) streaming_ = false;
    }
    void* map(int, std::size_t, std::size_t offset) override { return memory_.at(offset / 4096).data(); }
    void unmap(void*, std::size_t) override {}
    void poll(int, Duration) override {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        make_frame();
    }
    int ioctl(int descriptor, unsigned long request, void* argument) override {
        const std::scoped_lock lock(mutex_);
        const bool has_controls = descriptor == (traits_.blind_host ? subdevice : video);
        int code = plugged_ ? ENOTTY : ENODEV;
        if (code == ENOTTY && has_controls) code = on_sensor(request, argument);
        if (code == ENOTTY && descriptor == video) code = on_video(request, argument);
        errno = code;
        return code == 0 ? 0 : -1;
    }

private:
    enum { video = 3, subdevice };
    struct Control {
        std::int64_t value;
        std::int64_t least;
        std::int64_t most;
        std::int64_t usual;
    };

    void power_up() {
        controls_ = {{V4L2_CID_ANALOGUE_GAIN, {100, 0, 232, 0}}};
        if (traits_.usb) {
            controls_[V4L2_CID_EXPOSURE_AUTO] = {V4L2_EXPOSURE_APERTURE_PRIORITY, 0, 3};
            controls_[V4L2_CID_EXPOSURE_ABSOLUTE] = {100, 1, 5000};
            return;
        }
        controls_[V4L2_CID_DIGITAL_GAIN] = {512, 256, 4095, 256};
        controls_[V4L2_CID_PIXEL_RATE] = {182400000};
        controls_[V4L2_CID_HBLANK] = {3448 - sensor.columns};
        controls_[V4L2_CID_VBLANK] = {40, 4, 65535 - sensor.rows, 40};
        controls_[V4L2_CID_EXPOSURE] = {20, 4, sensor.rows + 40 - 4};
        if (!traits_.imx296) return;
        controls_[V4L2_CID_PIXEL_RATE] = {118800000};
        controls_[V4L2_CID_HBLANK] = {1760 - sensor.columns};
        controls_[V4L2_CID_VBLANK] = {30, 30, 1048575 - sensor.rows, 30};
        controls_[V4L2_CID_EXPOSURE] = {20, 1, 1048575};
    }

    int on_sensor(unsigned long request, void* argument) {
        if (request == VIDIOC_SUBDEV_G_FMT) {
            const std::array<__u32, 4> codes{MEDIA_BUS_FMT_SRGGB10_1X10, MEDIA_BUS_FMT_SGRBG10_1X10,
                                             MEDIA_BUS_FMT_SGBRG10_1X10, MEDIA_BUS_FMT_SBGGR10_1X10};
            static_cast<v4l2_subdev_format*>(argument)->format = {sensor.columns, sensor.rows, codes.at(traits_.flips)};
        } else if (request == VIDIOC_QUERY_EXT_CTRL) {
            auto& query = *static_cast<v4l2_query_ext_ctrl*>(argument);
            if (!controls_.contains(query.id)) return EINVAL;
            const Control& control = controls_[query.id];
            std::tie(query.minimum, query.maximum, query.default_value, query.step) =
                std::tuple(control.least, control.most, control.usual, 1);
        } else if (request == VIDIOC_G_EXT_CTRLS) {
            v4l2_ext_control& asked = *static_cast<v4l2_ext_controls*>(argument)->controls;
            asked.value64 = controls_.at(__u32{asked.id}).value;
        } else if (request == VIDIOC_S_CTRL) {
            const auto& [id, value] = *static_cast<v4l2_control*>(argument);
            if (traits_.usb && id == V4L2_CID_EXPOSURE_ABSOLUTE && controls_[V4L2_CID_EXPOSURE_AUTO].value != 1)
                return EACCES;
            Control& control = controls_.at(id);
            control.value = std::clamp<std::int64_t>(value, control.least, control.most);
            if (id != V4L2_CID_VBLANK || traits_.imx296) return 0;
            Control& exposure = controls_[V4L2_CID_EXPOSURE];
            exposure.most = sensor.rows + control.value - 4;
            exposure.value = std::min(exposure.value, exposure.most);
        } else {
            return ENOTTY;
        }
        return 0;
    }

    std::vector<__u32> formats() const {
        const std::map<std::pair<int, bool>, std::string_view> names{{{8, false}, "RGGBGRBGGBRGBA81"},
                                                                     {{10, false}, "RG10BA10GB10BG10"},
                                                                     {{10, true}, "pRAApgAApGAApBAA"},
                                                                     {{12, true}, "pRCCpgCCpGCCpBCC"}};
        std::vector<__u32> codes{V4L2_PIX_FMT_YUYV};
        for (int tile = 0; tile < 4 && !traits_.processed; ++tile) {
            const auto name = names.at({traits_.bits, traits_.packed}).substr(4 * tile);
            if (traits_.blind_host || tile == traits_.flips)
                codes.push_back(v4l2_fourcc(name[0], name[1], name[2], name[3]));
        }
        return codes;
    }

    int on_video(unsigned long request, void* argument) {
        const __u32 type = traits_.planar ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE;
        if (request == VIDIOC_QUERYCAP) {
            const __u32 capture = traits_.planar ? V4L2_CAP_VIDEO_CAPTURE_MPLANE : V4L2_CAP_VIDEO_CAPTURE;
            *static_cast<v4l2_capability*>(argument) = {"fake", "Fake sensor", "", 0, V4L2_CAP_STREAMING | capture};
        } else if (request == VIDIOC_ENUM_FMT) {
            auto& listed = *static_cast<v4l2_fmtdesc*>(argument);
            if (listed.type != type || listed.index >= formats().size()) return EINVAL;
            listed.pixelformat = formats()[listed.index];
        } else if (request == VIDIOC_G_FMT || request == VIDIOC_S_FMT) {
            auto& format = *static_cast<v4l2_format*>(argument);
            if (format.type != type) return EINVAL;
            const __u32 code = request == VIDIOC_S_FMT ? format.fmt.pix.pixelformat : V4L2_PIX_FMT_YUYV;
            format.fmt.pix = {sensor.columns, sensor.rows, code, V4L2_FIELD_NONE, stride};
            if (traits_.planar)
                format.fmt.pix_mp = {sensor.columns, sensor.rows, code, V4L2_FIELD_NONE, 0, {{0, stride}}, 1};
        } else if (traits_.usb && (request == VIDIOC_G_PARM || request == VIDIOC_S_PARM)) {
            v4l2_captureparm& timing = static_cast<v4l2_streamparm*>(argument)->parm.capture;
            if (request == VIDIOC_S_PARM) rate_ = timing.timeperframe.denominator / timing.timeperframe.numerator;
            timing = {.capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = {1, rate_}};
        } else if (request == VIDIOC_REQBUFS) {
            if (streaming_) return EBUSY;
            static_cast<v4l2_requestbuffers*>(argument)->count = memory_.size();
            queued_.clear();
            filled_.clear();
        } else if (request == VIDIOC_STREAMON) {
            streaming_ = true;
        } else if (request == VIDIOC_QUERYBUF || request == VIDIOC_QBUF || request == VIDIOC_DQBUF) {
            auto& buffer = *static_cast<v4l2_buffer*>(argument);
            return buffer.type == type && buffer.memory == V4L2_MEMORY_MMAP ? on_buffer(request, buffer) : EINVAL;
        } else {
            return ENOTTY;
        }
        return 0;
    }

    int on_buffer(unsigned long request, v4l2_buffer& buffer) {
        if (request == VIDIOC_QBUF) queued_.push_back(buffer.index);
        if (request == VIDIOC_DQBUF) {
            if (filled_.empty()) return EAGAIN;
            std::tie(buffer.index, buffer.flags) = filled_.front();
            filled_.pop_front();
        }
        const __u32 used = stride * sensor.rows;
        if (traits_.planar) {
            *buffer.m.planes = {used, 4096, {buffer.index * 4096}};
        } else {
            std::tie(buffer.bytesused, buffer.length, buffer.m.offset) = std::tuple(used, 4096, buffer.index * 4096);
        }
        return 0;
    }

    void make_frame() {
        const std::scoped_lock lock(mutex_);
        double seconds =
            traits_.usb ? std::min(1.0 / rate_, 1e-4 * static_cast<double>(controls_[V4L2_CID_EXPOSURE_ABSOLUTE].value))
                        : 3448 / 182.4e6 * static_cast<double>(controls_[V4L2_CID_EXPOSURE].value);
        if (traits_.imx296) {
            // With less than four lines to spare, its frames are of no use.
            const std::int64_t lines = controls_[V4L2_CID_EXPOSURE].value;
            const bool fits = lines + 4 <= sensor.rows + controls_[V4L2_CID_VBLANK].value;
            seconds = fits ? 550 / 37.125e6 * static_cast<double>(lines) + 14.26e-6 : 0;
        }
        // The frame that ends now began before any change since the last.
        const Shot shot = delayed({scene, static_cast<int>(std::lround(seconds * 1e3))}, 1 + lag);
        if (!streaming_ || queued_.empty()) return;
        const bool damaged = damaging_ && random_() % 2 == 0;
        std::array<char, 4096>& memory = memory_.at(queued_.front());
        memory.fill(0x55);
        for (int y = 0; y < sensor.rows && !damaged; ++y) {
            std::vector<int> row(sensor.columns);
            for (int x = 0; x < sensor.columns; ++x) {
                row[x] = level((traits_.flips & 2) != 0 ? sensor.rows - 1 - y : y,
                               (traits_.flips & 1) != 0 ? sensor.columns - 1 - x : x, shot)
                         << (traits_.left_aligned ? 16 - traits_.bits : 0);
                if (!traits_.usb) row[x] *= static_cast<int>(controls_[V4L2_CID_DIGITAL_GAIN].value / 256);
            }
            std::ranges::copy(packed(row, traits_.bits, traits_.packed ? Packing::mipi : Packing::none),
                              memory.begin() + y * stride);
        }
        filled_.emplace_back(queued_.front(), damaged ? V4L2_BUF_FLAG_ERROR : 0);
        queued_.pop_front();
    }

    static constexpr __u32 stride = 80;
    V4l2Traits traits_;
    std::shared_ptr<int> nodes_ = std::make_shared<int>();
    std::mutex mutex_;
    std::atomic<bool> plugged_ = true;
    std::atomic<bool> damaging_ = false;
    std::minstd_rand random_{3};
    bool streaming_ = false;
    __u32 rate_ = 10;
    std::map<__u32, Control> controls_;
    std::array<std::array<char, 4096>, 8> memory_{};
    std::deque<__u32> queued_;
    std::deque<std::pair<__u32, __u32>> filled_;
};

}  // namespace

std::unique_ptr<FakeCamera> fake_v4l2(V4l2Traits traits) { return std::make_unique<FakeV4l2>(traits); }

}  // namespace lightbench::testing

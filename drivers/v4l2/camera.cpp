#include <fmt/format.h>
#include <linux/v4l2-subdev.h>

#include <algorithm>
#include <cmath>

#include "drivers/bytes_codec.hpp"
#include "drivers/camera/grabber.hpp"
#include "drivers/ranges.hpp"
#include "drivers/v4l2/sensor.hpp"

namespace lightbench::drivers::v4l2 {
namespace {

using namespace camera;

constexpr unsigned buffer_count = 4;

struct Setup {
    std::shared_ptr<System> system;
    std::string port;
    std::string sensor;
    std::optional<Shape> shape;
    std::optional<Duration> line_time;
    std::optional<Duration> frame_time;
};

template <std::size_t size>
std::string text_of(const __u8 (&field)[size]) {
    return text_field({reinterpret_cast<const char*>(field), size});
}

/// A buffer of either interface: CSI-2 hosts often have only the one for several planes.
struct Buffer {
    explicit Buffer(std::uint32_t type, std::uint32_t index = 0) : record{.index = index, .type = type} {
        record.memory = V4L2_MEMORY_MMAP;
        if (!planar()) return;
        record.m.planes = &plane;
        record.length = 1;
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;

    bool planar() const { return record.type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE; }
    std::size_t length() const { return planar() ? plane.length : record.length; }
    std::size_t offset() const { return planar() ? plane.m.mem_offset : record.m.offset; }
    std::string_view bytes(const char* start) const {
        const std::string_view used(start,
                                    std::min<std::size_t>(planar() ? plane.bytesused : record.bytesused, length()));
        return used.substr(std::min<std::size_t>(plane.data_offset, used.size()));
    }

    v4l2_buffer record;
    v4l2_plane plane{};
};

class Stream final : public Grabber {
public:
    Stream(const Setup& setup, Options options) : options_(std::move(options)), video_(setup.system, setup.port) {
        if (!setup.sensor.empty()) subdevice_.emplace(setup.system, setup.sensor);
        identify();
        set_format(setup.shape);
        controls_.emplace(subdevice_ ? *subdevice_ : video_, description_.region.shape, setup.line_time,
                          set_interval(setup.frame_time));
        controls_->set_gain(options_.gain);
        slowest_ = controls_->exposure();
        description_.exposures = controls_->exposures();
        description_.frame_time = controls_->frame_time();
        // The frame in progress is stale, and with a rolling shutter so is the next, however prompt the sensor.
        description_.frames_per_capture = 2 + std::max(options_.lag, 1);
        description_.has_gain = controls_->has_gain();
        start();
    }

    Description description() const override { return description_; }
    double gain() override { return controls_->gain(); }

    /// It counts frames, since a frame's metadata can name a setting before its pixels have it.
    Grabbed grab(Duration exposure, const Abandoned& abandoned) override {
        const Duration held = controls_->set_exposure(exposure);
        slowest_ = std::max(slowest_, held);
        for (std::size_t waiting = 0; waiting < mapped_.size(); ++waiting) {
            Buffer stale(type_);
            if (!dequeue(stale)) break;
            enqueue(stale);
        }
        const std::size_t whole = stride_ * (description_.region.shape.rows - 1) +
                                  *row_bytes(description_.pixels, description_.region.shape.columns);
        for (int count = 1; count <= description_.frames_per_capture + most_damaged_frames; ++count) {
            Buffer buffer(type_);
            await(buffer, abandoned);
            const std::string_view bytes = buffer.bytes(mapped_.at(buffer.record.index).get());
            if (count < description_.frames_per_capture || (buffer.record.flags & V4L2_BUF_FLAG_ERROR) != 0 ||
                bytes.size() < whole) {
                enqueue(buffer);
                continue;
            }
            auto image = unpack(bytes, description_.pixels, description_.region.shape, stride_);
            enqueue(buffer);
            if (!image) throw misfit(description_);
            slowest_ = held;
            return {std::move(*image), held};
        }
        throw Error(Cause::link_lost, "the camera's frames arrive damaged", "Check its cable");
    }

private:
    void identify() {
        v4l2_capability about{};
        video_.call(VIDIOC_QUERYCAP, &about, "identify a camera");
        const auto can = (about.capabilities & V4L2_CAP_DEVICE_CAPS) != 0 ? about.device_caps : about.capabilities;
        if ((can & V4L2_CAP_STREAMING) == 0 || (can & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE)) == 0) {
            throw Error(Cause::instrument, video_.path() + " gives no pictures",
                        "Name another of the camera's nodes; 'lightbench discover' lists them");
        }
        type_ = (can & V4L2_CAP_VIDEO_CAPTURE) != 0 ? V4L2_BUF_TYPE_VIDEO_CAPTURE : V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
        description_.identity = {text_of(about.card), "", text_of(about.driver)};
    }

    /// The two interfaces' formats begin alike, with the width, the height and the code.
    void set_format(std::optional<Shape> wanted) {
        v4l2_format format{.type = type_};
        video_.call(VIDIOC_G_FMT, &format, "read the format");
        v4l2_pix_format& common = format.fmt.pix;
        Shape shape = wanted.value_or(Shape{static_cast<int>(common.height), static_cast<int>(common.width)});
        std::optional<PixelFormat> sent;
        if (subdevice_) {
            v4l2_subdev_format bus{.which = V4L2_SUBDEV_FORMAT_ACTIVE};
            subdevice_->call(VIDIOC_SUBDEV_G_FMT, &bus, "read the sensor's format");
            sent = from_media_bus(bus.format.code);
            if (!sent) throw Error(Cause::instrument, "the sensor does not send raw pixels", "Set it with media-ctl");
            shape = {static_cast<int>(bus.format.height), static_cast<int>(bus.format.width)};
        }
        const std::uint32_t code = choose_code(sent);
        format = {.type = type_};
        common = {static_cast<__u32>(shape.columns), static_cast<__u32>(shape.rows), code, V4L2_FIELD_NONE};
        video_.call(VIDIOC_S_FMT, &format, "set the format");

        const auto pixels = from_v4l2(common.pixelformat);
        const Shape given{static_cast<int>(common.height), static_cast<int>(common.width)};
        if (!pixels || pixels->bits != from_v4l2(code)->bits || (sent && pixels->mosaic != sent->mosaic) ||
            !row_bytes(*pixels, given.columns) || ((wanted || sent) && given != wanted.value_or(shape))) {
            throw Error(
                Cause::out_of_range,
                fmt::format("the camera gives {} x {} pixels of {}, not {} x {} of {}", given.rows, given.columns,
                            text_field(little_endian(common.pixelformat, 4)), wanted.value_or(shape).rows,
                            wanted.value_or(shape).columns, little_endian(code, 4)),
                "Give the 'pixels' and 'bits' of a mode that 'v4l2-ctl --list-formats-ext' lists");
        }
        description_.pixels = *pixels;
        description_.region.shape = given;
        const bool planar = type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
        stride_ = planar ? format.fmt.pix_mp.plane_fmt[0].bytesperline : common.bytesperline;
    }

    /// The time between frames, which a camera takes to the nearest that it has. None where a bare sensor sets it.
    std::optional<Duration> set_interval(std::optional<Duration> wanted) const {
        constexpr __u32 parts_a_second = 1'000'000;
        v4l2_streamparm timing{.type = type_};
        v4l2_fract& interval = timing.parm.capture.timeperframe;
        const bool told = video_.attempt(VIDIOC_G_PARM, &timing);
        if (wanted) {
            if (!told || (timing.parm.capture.capability & V4L2_CAP_TIMEPERFRAME) == 0)
                throw Error(Cause::instrument, video_.path() + " has no frame rate to set", "Leave 'frame_time' out");
            interval = {static_cast<__u32>(std::lround(wanted->si() * parts_a_second)), parts_a_second};
            video_.call(VIDIOC_S_PARM, &timing, "set the frame rate");
        }
        if (!told || interval.numerator == 0 || interval.denominator == 0) return std::nullopt;
        return 1_s * interval.numerator / interval.denominator;
    }

    /// A host that knows nothing of its sensor offers every colour tile, and takes any of them.
    std::uint32_t choose_code(std::optional<PixelFormat> sent) const {
        std::vector<std::uint32_t> codes;
        std::vector<std::optional<PixelFormat>> offered;
        for (v4l2_fmtdesc each{.type = type_}; video_.attempt(VIDIOC_ENUM_FMT, &each); ++each.index) {
            auto pixels = from_v4l2(each.pixelformat);
            if (pixels && sent && (pixels->mosaic != sent->mosaic || pixels->bits != sent->bits)) pixels.reset();
            codes.push_back(each.pixelformat);
            offered.push_back(pixels);
        }
        const std::size_t best = options_.choose(offered);
        for (const auto& other : offered) {
            if (!other || other->mosaic == Mosaic::mono || other->mosaic == offered[best]->mosaic) continue;
            if (other->bits != offered[best]->bits) continue;
            throw Error(Cause::instrument, video_.path() + " does not know its sensor's colour pattern",
                        "Name the sensor's sub-device with 'sensor: /dev/v4l-subdevN'; 'media-ctl -p' lists them");
        }
        return codes[best];
    }

    /// Closing the node stops it.
    void start() {
        v4l2_requestbuffers pool{.count = buffer_count, .type = type_, .memory = V4L2_MEMORY_MMAP};
        video_.call(VIDIOC_REQBUFS, &pool, "get buffers");
        for (std::uint32_t index = 0; index < pool.count; ++index) {
            Buffer buffer(type_, index);
            video_.call(VIDIOC_QUERYBUF, &buffer.record, "get a buffer");
            mapped_.push_back(video_.map(buffer.length(), buffer.offset()));
            enqueue(buffer);
        }
        video_.call(VIDIOC_STREAMON, &type_, "start streaming");
    }

    void enqueue(Buffer& buffer) const { video_.call(VIDIOC_QBUF, &buffer.record, "queue a buffer"); }

    bool dequeue(Buffer& buffer) const {
        if (video_.attempt(VIDIOC_DQBUF, &buffer.record)) return true;
        if (errno != EAGAIN) video_.fail("take a frame");
        return false;
    }

    void await(Buffer& buffer, const Abandoned& abandoned) const {
        const Duration limit = slowest_ + description_.frame_time + options_.timeout;
        for (const FrameWait wait(limit, abandoned); !dequeue(buffer);) {
            const auto slice = wait.next();
            if (!slice) throw Error(Cause::timeout, "no frame came in " + to_string(limit), "Check the camera's cable");
            video_.poll(*slice);
        }
    }

    Options options_;
    Node video_;
    std::optional<Node> subdevice_;
    std::optional<SensorControls> controls_;
    std::vector<std::shared_ptr<const char>> mapped_;
    std::uint32_t type_ = 0;
    Description description_;
    std::size_t stride_ = 0;
    Duration slowest_;  ///< The longest exposure that a frame under way can have.
};

}  // namespace

std::unique_ptr<Device> make_camera_on(std::shared_ptr<System> system, const DeviceEntry& entry) {
    Options options(entry, {"port", "sensor", "pixels", "line_time", "frame_time"});
    Setup setup{std::move(system), entry.options["port"].text(), entry.options.get<std::string>("sensor", "")};
    if (const auto pixels = entry.options.find("pixels")) setup.shape = shape_of(*pixels);
    if (const auto line_time = entry.options.find("line_time")) {
        setup.line_time = line_time->as<Duration>();
        if (*setup.line_time <= 0_s) line_time->fail("a line must take some time", "Give it as in 18.9 us");
    }
    if (const auto node = entry.options.find("frame_time"))
        setup.frame_time = read_within<Duration>("the frame time", *node, {100_us, 100_s});
    return camera::make_camera(std::move(options),
                               [setup](const Options& given) { return std::make_unique<Stream>(setup, given); });
}

std::unique_ptr<Device> make_camera(const DeviceEntry& entry, Context&) { return make_camera_on(kernel(), entry); }

}  // namespace lightbench::drivers::v4l2

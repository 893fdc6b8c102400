#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>

#include "common/descriptor.hpp"
#include "drivers/genicam/aravis.hpp"
#include "tests/drivers/fake_camera.hpp"

namespace lightbench::testing {
namespace {

using drivers::camera::Packing;
using drivers::genicam::Owned;

constexpr ArvPixelFormat bayer_rg_12p = 0x010C0059;

constexpr int first_colour_register = 0x4000;

/// Five registers: the preset, the colour space, the selector of a balance ratio, and the ratios of red and blue.
std::string colour_features() {
    std::string xml = R"(<Float Name="BalanceRatio"><pValue>Ratio</pValue></Float>
        <Converter Name="Ratio"><FormulaTo>FROM * 64</FormulaTo><FormulaFrom>TO / 64</FormulaFrom><pValue>Colour3</pValue></Converter>)";
    for (int index = 0; const auto& [name, zero, one] : {std::tuple("LightSourcePreset", "Off", "Daylight5000K"),
                                                         {"BslColorSpace", "Off", "sRGB"},
                                                         {"BalanceRatioSelector", "Red", "Blue"}}) {
        xml += fmt::format(R"(<Enumeration Name="{}"><EnumEntry Name="{}"><Value>0</Value></EnumEntry>
            <EnumEntry Name="{}"><Value>1</Value></EnumEntry><pValue>Colour{}</pValue></Enumeration>)",
                           name, zero, one, index++);
    }
    for (int index = 0; index < 4; ++index) {
        xml += fmt::format(
            R"(<IntReg Name="Colour{}"><Address>{}</Address>{}<Length>4</Length><AccessMode>RW</AccessMode>
            <pPort>Device</pPort><Cachable>NoCache</Cachable><Endianess>BigEndian</Endianess></IntReg>)",
            index, first_colour_register + 4 * index, index == 3 ? R"(<pIndex Offset="4">Colour2</pIndex>)" : "");
    }
    return xml;
}

class FakeGige final : public FakeGigeCamera {
public:
    FakeGige(bool triggered, GigeTraits traits) : triggered_(triggered), traits_(traits) {
        ::flock(turn_.get(), LOCK_EX);
        std::size_t size = 0;
        const Owned<ArvFakeCamera> plain(arv_fake_camera_new("GV1"));
        const char* text = arv_fake_camera_get_genicam_xml(plain.get(), &size);
        std::string features(text, size);
        features.insert(features.find(R"(<EnumEntry Name="RGB8")"),
                        R"(<EnumEntry Name="BayerRG12p"><Value>0x010C0059</Value></EnumEntry>)");
        if (traits.colour) features.insert(features.find(R"(<Boolean Name="TestBoolean")"), colour_features());
        const std::string longest = "<Max>10000000.0</Max>";
        if (traits.rate_caps_exposure)
            features.replace(features.find(longest), longest.size(), "<pMax>AcquisitionFramePeriod</pMax>");
        features_ = folder_.write("camera.xml", features);
        plug(true);
    }
    ~FakeGige() override { switch_off(); }

    std::unique_ptr<drivers::Device> driver(const std::string& keys) override {
        const std::string text = std::string("{driver: genicam, address: 127.0.0.1, pitch: 1.12 um, ") +
                                 (triggered_ ? "" : "trigger: off, ") + keys + "}";
        const drivers::DeviceEntry entry{"camera", yaml::Node::parse(File::from_bytes("bench.yaml", text))};
        return drivers::driver_of(entry).make(entry, context_);
    }

    void plug(bool in) override {
        switch_off();
        if (!in) return;
        const std::scoped_lock lock(mutex_);
        camera_.reset(arv_gv_fake_camera_new_full("127.0.0.1", "GV1", features_.c_str()));
        if (arv_gv_fake_camera_is_running(camera_.get()) == 0) throw std::runtime_error("UDP port 3956 is taken");
        ArvFakeCamera* inner = registers();
        arv_fake_camera_write_register(inner, ARV_FAKE_CAMERA_REGISTER_SENSOR_WIDTH, sensor.columns);
        arv_fake_camera_write_register(inner, ARV_FAKE_CAMERA_REGISTER_SENSOR_HEIGHT, sensor.rows);
        arv_fake_camera_write_register(inner, ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT, ARV_PIXEL_FORMAT_BAYER_RG_8);
        arv_fake_camera_write_register(inner, ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US, 4000);
        for (int index = 0; const unsigned value : {1, 1, 0, 99, 77})
            arv_fake_camera_write_register(inner, first_colour_register + 4 * index++, value);
        arv_fake_camera_set_trigger_frequency(inner, 250);
        arv_fake_camera_set_fill_pattern(inner, fill, this);
    }

    void damage_frames(bool on) override { damaging_ = on; }

    unsigned binning() override {
        return read(ARV_FAKE_CAMERA_REGISTER_BINNING_HORIZONTAL) * read(ARV_FAKE_CAMERA_REGISTER_BINNING_VERTICAL);
    }

    unsigned colour_register(int index) override { return read(first_colour_register + 4 * index); }

    int stream_port() override { return static_cast<int>(read(0xD00)); }

    /// Aravis's fake has no line of its own, so its software trigger stands in for a moment.
    bool pulse(Duration time) override {
        if (read(ARV_FAKE_CAMERA_REGISTER_TRIGGER_MODE) != 1 || read(ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOURCE) != 0)
            return false;
        stamp_ns_ = static_cast<guint64>(time / 1e-9_s);
        arv_fake_camera_write_register(registers(), ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOURCE, 1);
        arv_fake_camera_write_register(registers(), ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOFTWARE, 1);
        for (int waits = 0; stamp_ns_ != 0 && waits < 5000; ++waits)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        arv_fake_camera_write_register(registers(), ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOURCE, 0);
        return stamp_ns_ == 0;
    }

private:
    ArvFakeCamera* registers() const { return arv_gv_fake_camera_get_fake_camera(camera_.get()); }

    guint32 read(guint32 address) const {
        guint32 value = 0;
        arv_fake_camera_read_register(registers(), address, &value);
        return value;
    }

    /// Its thread ends with it, and must be able to take the lock meanwhile.
    void switch_off() {
        std::unique_lock lock(mutex_);
        const Owned<ArvGvFakeCamera> ending = std::move(camera_);
        lock.unlock();
    }

    guint32 frame_period() {
        const std::scoped_lock lock(mutex_);
        return camera_ ? read(ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US) : 0;
    }

    void strike_next_frame() {
        const std::scoped_lock lock(mutex_);
        if (!camera_) return;
        double lost_share = damaging_ ? 0.12 : 0;
        if (frames_to_lose > 0) {
            --frames_to_lose;
            lost_share = 1;
        }
        g_object_set(camera_.get(), "gvsp-lost-ratio", lost_share, nullptr);
        if (!sends_strays) return;
        const Owned<GSocketAddress> host(arv_fake_camera_get_stream_address(registers()));
        const Owned<GSocket> socket(
            g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_DATAGRAM, G_SOCKET_PROTOCOL_UDP, nullptr));
        constexpr std::array<char, 16> stray{0, 0, 0x40, 0, 0x0F};
        g_socket_send_to(socket.get(), host.get(), stray.data(), stray.size(), nullptr, nullptr);
    }

    static void fill(ArvBuffer* buffer, void* own, guint32 exposure_us, guint32, ArvPixelFormat format) {
        auto& self = *static_cast<FakeGige*>(own);
        self.strike_next_frame();
        if (self.traits_.rate_caps_exposure) exposure_us = std::min(exposure_us, self.frame_period());
        Shot shot = self.delayed({self.scene, static_cast<int>((exposure_us + 500) / 1000)}, self.lag);
        // A trigger starts the exposure, so only settings can lag.
        if (self.triggered_) shot.scene = self.scene;
        int left = 0;
        int top = 0;
        Shape shape;
        arv_buffer_get_image_region(buffer, &left, &top, &shape.columns, &shape.rows);
        auto* bytes = static_cast<char*>(const_cast<void*>(arv_buffer_get_data(buffer, nullptr)));
        for (int y = 0; y < shape.rows; ++y) {
            std::vector<int> row(shape.columns);
            for (int x = 0; x < shape.columns; ++x) row[x] = level(top + y, left + x, shot);
            bytes = std::ranges::copy(packed(row, format == bayer_rg_12p ? 12 : 8, Packing::bit_stream), bytes).out;
        }
        if (const guint64 stamp = self.stamp_ns_.exchange(0)) arv_buffer_set_timestamp(buffer, stamp);
    }

    bool triggered_;
    GigeTraits traits_;
    std::atomic<guint64> stamp_ns_ = 0;
    std::atomic<bool> damaging_ = false;
    /// The fake's port is fixed, so tests take turns.
    Descriptor turn_ =
        Descriptor::open(std::filesystem::temp_directory_path() / "lightbench-fake-camera.lock", O_RDONLY | O_CREAT);
    drivers::Context context_{};
    ScratchFolder folder_;
    std::filesystem::path features_;
    std::mutex mutex_;
    Owned<ArvGvFakeCamera> camera_;
};

}  // namespace

std::unique_ptr<FakeGigeCamera> fake_gige(bool triggered, GigeTraits traits) {
    return std::make_unique<FakeGige>(triggered, traits);
}

}  // namespace lightbench::testing

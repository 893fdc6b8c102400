#include "sim/bench/optics/camera.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <numeric>

#include "lightbench/v1/device.grpc.pb.h"
#include "sim/bench/chip/chip.hpp"
#include "sim/bench/device_server.hpp"
#include "sim/bench/optics/sensor.hpp"
#include "sim/bench/slm/slm_path.hpp"
#include "sim/bench/trigger_line.hpp"

namespace lightbench::virtual_bench {
namespace {

namespace wire = v1::device;

constexpr Duration shortest_exposure = 10_us;
constexpr Duration longest_exposure = 10_s;
constexpr double most_gain = 16;
constexpr std::size_t chunk_size = 1 << 20;
/// Of its clock, against that of whatever triggers it.
constexpr double clock_rate = 1 + 40e-6;
constexpr Duration most_trigger_latency = 10_us;

/// The sensor counts whole microseconds. No value for one that it cannot do.
std::optional<Duration> exposure_of(double seconds) {
    const Duration exposure = Duration::from_si(std::round(seconds * 1e6) / 1e6);
    return exposure >= shortest_exposure * 0.99 && exposure <= longest_exposure ? std::optional(exposure)
                                                                                : std::nullopt;
}

grpc::Status bad_exposure() { return {grpc::OUT_OF_RANGE, "the exposure must be from 10 us to 10 s"}; }

grpc::Status unrenderable(const std::exception& error) {
    return {grpc::INTERNAL, std::string("the virtual bench cannot render this: ") + error.what()};
}

bool say_not_ready(grpc::ServerWriter<wire::FrameChunk>& writer) {
    wire::FrameChunk chunk;
    chunk.set_not_ready(true);
    return writer.Write(chunk);
}

/// `Path` is a `LightPath`, a `ChipView` or an `SlmPath`.
template <class Path>
class ServedCamera final : public Camera, wire::RemoteDevice::Service {
    static constexpr bool in_free_space = std::is_same_v<Path, LightPath>;
    using Scene = decltype(std::declval<Path>().look());

public:
    ServedCamera(const yaml::Node& root, const Wiring& wiring, std::uint64_t seed, const Instruments& instruments,
                 const auto&... more)
        : loop_(wiring.loop),
          time_factor_(wiring.time_factor),
          has_monitor_(in_free_space && root["light_path"].get("monitor", false)),
          model_(read_sensor_model(root["camera"])),
          path_(root, instruments, model_.format, seed, more...),
          sensor_(model_, path_.hidden(), seed),
          random_(seed) {}

    void serve(const std::filesystem::path& socket) override { server_.start(*this, socket); }

    void set(const std::string& key, bool on) override {
        *std::array{&server_.hung, &server_.unplugged, &diffuser_, &careless_}.at(
            choose(key, {"hung", "unplugged", "diffuser", "careless"})) = on;
    }

    void put_in(const std::string& task) override {
        if constexpr (in_free_space) {
            if (!careless_) path_.put_in(task);
        }
    }
    Emulator::State state() const override {
        return {{"frames", frames_}, {"hung", server_.hung}, {"diffuser", diffuser_},
                {"mean", mean_},     {"mirrors", mirrors_},  {"rendering", held_up_.si()}};
    }
    void listen_to(TriggerLine& line) override {
        line.receiver = [this, &source = line.source()](const Pulse& pulse) { receive(pulse, source); };
    }
    const std::map<std::string, double>& hidden_errors() const override { return path_.hidden().stated; }

private:
    struct Shot {
        Scene first;
        Scene last;
        Duration stamp;
        Duration due;  ///< When it has been read out.
    };
    /// While it waits for pulses.
    struct Arming {
        Duration exposure;
        std::deque<Shot> shots;
        Duration exposed_until;
        Duration busy_until;
    };

    grpc::Status Describe(grpc::ServerContext*, const wire::Nothing*, wire::Description* description) override {
        if (server_.unplugged) return DeviceServer::gone();
        description->set_model("virtual camera");
        description->set_serial("V0001");
        wire::Camera& camera = *description->mutable_camera();
        camera.set_rows(model_.format.shape.rows);
        camera.set_columns(model_.format.shape.columns);
        camera.set_mosaic(std::string(name_of(model_.format.mosaic)));
        camera.set_bits(model_.format.bits);
        camera.set_pitch(model_.format.pitch.si());
        camera.mutable_exposure()->set_low(shortest_exposure.si());
        camera.mutable_exposure()->set_high(longest_exposure.si());
        camera.set_readout_time(model_.readout.si());
        camera.add_trigger_inputs("in");
        wire::Setting& gain = *description->add_settings();
        gain.set_name("gain");
        gain.set_writable(true);
        gain.mutable_range()->set_low(1);
        gain.mutable_range()->set_high(most_gain);
        for (const auto& [name, unit] : {std::pair("monitor_power", "W"), {"monitor_wavelength", "m"}}) {
            if (!has_monitor_) break;
            wire::Setting& reading = *description->add_settings();
            reading.set_name(name);
            reading.set_unit(unit);
        }
        return grpc::Status::OK;
    }

    grpc::Status Read(grpc::ServerContext*, const wire::Name* request, wire::Number* reply) override {
        if (server_.unplugged) return DeviceServer::gone();
        reply->set_value(gain_);
        if constexpr (in_free_space) {
            const auto [power, wavelength] = path_.monitor(look());
            if (request->name() != "gain")
                reply->set_value(request->name() == "monitor_power" ? power.si() : wavelength.si());
        }
        return grpc::Status::OK;
    }

    grpc::Status Write(grpc::ServerContext*, const wire::NamedNumber* request, wire::Nothing*) override {
        if (server_.unplugged) return DeviceServer::gone();
        const bool in_range = request->value() >= 1 && request->value() <= most_gain;
        if (request->name() != "gain" || !in_range) {
            return {grpc::OUT_OF_RANGE, "only the gain can be set, from 1 to 16"};
        }
        gain_ = request->value();
        return grpc::Status::OK;
    }

    grpc::Status Capture(grpc::ServerContext* context, const wire::Number* request,
                         grpc::ServerWriter<wire::FrameChunk>* writer) override {
        const std::optional<Duration> exposure = exposure_of(request->value());
        if (!exposure) return bad_exposure();
        const Scene first = look();
        if (grpc::Status status = server_.wait(*exposure * time_factor_, *context); !status.ok()) return status;
        try {
            const Scene last = look();
            if (grpc::Status status = server_.wait(model_.readout * time_factor_, *context); !status.ok())
                return status;
            const Duration due = now();
            if (!std::is_same_v<Path, ChipView> && !is_rendered_in_time(first, last, *context)) {
                say_not_ready(*writer);
                return grpc::Status::OK;
            }
            const RawImage frame = expose(first, last, *exposure);
            note(frame, first, last, now() - due);
            send(frame, *exposure, {}, *writer);
        } catch (const std::exception& error) {
            return unrenderable(error);
        }
        return grpc::Status::OK;
    }

    grpc::Status CaptureTriggered(grpc::ServerContext* context, const wire::TriggerRequest* request,
                                  grpc::ServerWriter<wire::FrameChunk>* writer) override {
        const std::optional<Duration> exposure = exposure_of(request->exposure());
        if (!exposure) return bad_exposure();
        if (grpc::Status status = server_.wait(0_s, *context); !status.ok()) return status;
        const auto arming = std::make_shared<Arming>(Arming{*exposure});
        std::unique_lock lock(arming_mutex_);
        arming_ = arming;
        lock.unlock();
        say_not_ready(*writer);
        grpc::Status status;
        try {
            status = send_shots(*arming, *context, *writer);
        } catch (const std::exception& error) {
            status = unrenderable(error);
        }
        lock.lock();
        if (arming_ == arming) arming_.reset();
        return status;
    }

    /// It ignores a pulse that comes before its last frame has been read out. An echo is the worst case for whoever
    /// pairs the frames: it gets through during the readout, and its exposure can hide the next pulse.
    void receive(const Pulse& pulse, PulseSource& source) {
        const std::scoped_lock lock(arming_mutex_);
        if (!arming_ || pulse.time < arming_->exposed_until || (!pulse.is_echo && pulse.time < arming_->busy_until))
            return;
        const Duration begins = pulse.time + most_trigger_latency * std::uniform_real_distribution()(random_);
        const Duration length = arming_->exposure + model_.readout;
        arming_->exposed_until = begins + arming_->exposure;
        if (!pulse.is_echo) arming_->busy_until = begins + length;
        Shot shot{.stamp = begins * clock_rate, .due = now() + length * time_factor_};
        source.as_at(begins, [&] { shot.first = look_on_loop(); });
        source.as_at(arming_->exposed_until, [&] { shot.last = look_on_loop(); });
        arming_->shots.push_back(std::move(shot));
        shot_taken_.notify_all();
    }

    grpc::Status send_shots(Arming& arming, const grpc::ServerContext& context,
                            grpc::ServerWriter<wire::FrameChunk>& writer) {
        Duration behind;
        while (!context.IsCancelled()) {
            if (server_.unplugged) return DeviceServer::gone();
            std::unique_lock lock(arming_mutex_);
            if (!shot_taken_.wait_for(lock, std::chrono::milliseconds(20), [&] { return !arming.shots.empty(); }))
                continue;
            const Shot shot = std::move(arming.shots.front());
            arming.shots.pop_front();
            lock.unlock();
            const Duration began = now();
            auto rendering =
                std::async(std::launch::async, [&] { return expose(shot.first, shot.last, arming.exposure); });
            while (rendering.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
                say_not_ready(writer);
            const RawImage frame = rendering.get();
            const Duration delay = std::clamp(now() - shot.due, 0_s, behind + (now() - began));
            if (grpc::Status status = server_.wait(shot.due - now(), context); !status.ok()) return status;
            note(frame, shot.first, shot.last, delay - behind);
            behind = delay;
            wire::FrameChunk chunk;
            chunk.set_time(shot.stamp.si());
            chunk.set_number(frames_);
            send(frame, arming.exposure, chunk, writer);
        }
        return grpc::Status::CANCELLED;
    }

    Scene look() const {
        Scene scene;
        loop_.exclusively([&] { scene = look_on_loop(); });
        return scene;
    }

    Scene look_on_loop() const {
        Scene scene = path_.look();
        if constexpr (in_free_space) scene.diffuse = scene.diffuse || diffuser_;
        return scene;
    }

    /// `delay` is how much later the frame is for having to be rendered.
    void note(const RawImage& frame, const Scene& first, const Scene& last, Duration delay) {
        const auto counts = std::accumulate(frame.values().begin(), frame.values().end(), std::uint64_t{0});
        double mirrors = 0;
        if constexpr (in_free_space) {
            const auto is_on = [](float value) { return value > 0; };
            mirrors = first.projected == last.projected
                          ? static_cast<double>(std::ranges::count_if(first.projected.values(), is_on))
                          : -1;
        }
        loop_.exclusively([&] {
            mean_ = static_cast<double>(counts) / static_cast<double>(frame.size());
            mirrors_ = mirrors;
            held_up_ += delay;
            ++frames_;
        });
    }

    /// A new line through thick reliefs can take longer than a real camera is waited for. The work then goes on after
    /// the call has ended, and the call that follows finds it done.
    bool is_rendered_in_time(const Scene& first, const Scene& last, const grpc::ServerContext& context) {
        const auto start = std::chrono::system_clock::now();
        const auto limit = start + std::min<std::chrono::system_clock::duration>((context.deadline() - start) / 2,
                                                                                 std::chrono::seconds(1));
        const std::scoped_lock lock(preparing_);
        const auto is_done = [&] { return prepared_.wait_until(limit) == std::future_status::ready; };
        if (prepared_.valid() && !is_done()) return false;
        prepared_ = std::async(std::launch::async, [this, first, last] { light_of(first, last); });
        return is_done();
    }

    /// Whatever changed during the exposure shows as a double image.
    std::vector<Illumination> light_of(const Scene& first, const Scene& last) {
        const std::scoped_lock lock(rendering_);
        std::vector<Illumination> light = path_.illuminate(first);
        if (last != first) {
            std::ranges::move(path_.illuminate(last), std::back_inserter(light));
            for (Illumination& part : light) part.photons /= 2;
        }
        return light;
    }

    RawImage expose(const Scene& first, const Scene& last, Duration exposure) {
        const std::vector<Illumination> light = light_of(first, last);
        const std::scoped_lock lock(rendering_);
        return sensor_.expose(light, exposure, gain_);
    }

    static void send(const RawImage& frame, Duration exposure, wire::FrameChunk chunk,
                     grpc::ServerWriter<wire::FrameChunk>& writer) {
        chunk.set_exposure(exposure.si());
        chunk.mutable_pixels()->set_rows(frame.rows());
        chunk.mutable_pixels()->set_columns(frame.columns());
        chunk.mutable_pixels()->set_dtype("uint16");
        const auto bytes = std::as_bytes(frame.values());
        for (std::size_t at = 0; at < bytes.size(); at += chunk_size) {
            chunk.mutable_pixels()->set_data(bytes.data() + at, std::min(chunk_size, bytes.size() - at));
            if (!writer.Write(chunk)) return;
            chunk.Clear();
        }
    }

    Loop& loop_;
    double time_factor_;
    bool has_monitor_;
    SensorModel model_;
    Path path_;
    Sensor sensor_;
    std::mt19937_64 random_;
    std::mutex arming_mutex_;
    std::condition_variable shot_taken_;
    std::shared_ptr<Arming> arming_;
    std::mutex rendering_;
    std::mutex preparing_;
    std::future<void> prepared_;  ///< It only fills the light path's cache. What it throws, the exposure throws again.
    std::atomic<bool> diffuser_ = false;
    std::atomic<bool> careless_ = false;
    std::atomic<int> frames_ = 0;
    std::atomic<double> gain_ = 1;
    double mean_ = 0;     ///< Of the last frame, in counts.
    double mirrors_ = 0;  ///< How many were on for it, or -1 if they changed.
    Duration held_up_;
    DeviceServer server_;
};

}  // namespace

std::unique_ptr<Camera> make_camera(const yaml::Node& root, const Wiring& wiring, std::uint64_t seed,
                                    const Instruments& instruments, const Slm* slm) {
    if (slm != nullptr) return std::make_unique<ServedCamera<SlmPath>>(root, wiring, seed, instruments, *slm);
    if (root.find("chip")) return std::make_unique<ServedCamera<ChipView>>(root, wiring, seed, instruments);
    return std::make_unique<ServedCamera<LightPath>>(root, wiring, seed, instruments);
}

}  // namespace lightbench::virtual_bench

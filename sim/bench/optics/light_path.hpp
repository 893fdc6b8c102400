#pragma once

#include "common/cache.hpp"
#include "sim/bench/emulator.hpp"
#include "sim/bench/optics/device_mount.hpp"
#include "sim/bench/optics/filter_wheel.hpp"
#include "sim/bench/optics/hidden.hpp"
#include "sim/bench/optics/rendering.hpp"

namespace lightbench::virtual_bench {

/// What is in the beam at one moment.
struct Scene {
    std::vector<SpectralLine> lines;  ///< Each amplitude is a share of the source's full power. None in the dark.
    std::ptrdiff_t task = -1;         ///< Whose device was put in, if the operator has changed it.
    std::size_t object = 0;
    Image projected;  ///< In place of the object.
    twin::Design design;
    bool diffuse = false;

    bool operator==(const Scene&) const = default;
};

/// Light of one wavelength on the sensor: `photons` times `intensity` a second, on each pixel.
struct Illumination {
    Length wavelength;
    double photons;
    std::shared_ptr<const Rendering> intensity;
};

/// Source, filter, shutter, polarizer, slide and device, joined through the emulators' true state.
class LightPath {
public:
    LightPath(const yaml::Node& root, const Instruments& instruments, const SensorFormat& sensor, std::uint64_t seed);

    const HiddenErrors& hidden() const { return hidden_; }
    /// Puts in the device of a task. Does nothing where the file has no tasks.
    void put_in(const std::string& task);
    /// Reads the emulators, so nothing else may run meanwhile.
    Scene look() const;
    std::vector<Illumination> illuminate(const Scene& scene);
    /// What a pick-off monitor reads: the power, and its mean wavelength.
    std::pair<Power, Length> monitor(const Scene& scene) const;

private:
    struct Object {
        Length x;
        Length y;
        Image image;
    };

    void read_designs(const yaml::Node& root, const SensorFormat& sensor, std::uint64_t seed);
    void read_objects(const yaml::Node& objects);
    Image lit(Image image, double full_scale) const;
    bool project(Scene& scene) const;
    double transmission() const;
    /// Each is false where something blocks the beam.
    bool place_copy(twin::Design& design) const;
    bool place_device(twin::Design& design) const;
    bool place_slide(Scene& scene) const;
    std::shared_ptr<const Rendering> render(const Scene& scene, Length wavelength, Length bandwidth);

    const Emulator* source_;
    const Emulator* filter_;
    const Emulator* shutter_;
    const Emulator* polarizer_;
    const Emulator* slide_;
    const Emulator* turntable_;
    const Emulator* carriage_;
    const Emulator* sensor_stage_;
    const Emulator* wafer_;
    const Emulator* projector_;
    DeviceMount mount_;
    FilterWheel wheel_;
    Length sampling_;
    double brightness_;
    Length bandwidth_;
    Angle polarization_;
    Length slide_focus_;
    Length in_beam_;
    std::optional<Length> diffuser_at_;
    Length fibre_spot_;  ///< Zero unless the monitor is fed by a fibre on the slide.
    Length sensor_focus_;
    Length wafer_origin_;
    Length wafer_pitch_;
    twin::Design design_;                        ///< As made, with the sensor as its output.
    std::map<std::string, twin::Design> tasks_;  ///< Likewise.
    std::ptrdiff_t task_ = -1;
    Length width_;  ///< Of the widest plane of any design.
    HiddenErrors hidden_;
    std::vector<Object> objects_;
    Duration started_ = now();
    twin::Twin twin_;
    Cache<std::vector<double>, Rendering> renderings_;
};

}  // namespace lightbench::virtual_bench

#include "sim/bench/optics/light_path.hpp"

#include <algorithm>
#include <cmath>

#include "sim/bench/optics/supercontinuum.hpp"
#include "sim/twin/cache_key.hpp"

namespace lightbench::virtual_bench {
namespace {

/// Further than these from their places, the mounts and the slide's coating block the beam.
constexpr Angle turntable_aperture = 1_deg;
constexpr Length carriage_aperture = 200_um;
constexpr Length slide_aperture = 200_um;
constexpr Length carriage_clear = 2_mm;

constexpr DataSize cache_size = 200_MB;

Length length_on(const Emulator& stage, int axis) { return Length::from_si(stage.positions().at(axis)); }

void shift_layers(twin::Design& design, const twin::Offset& by) {
    for (int index = 0; index < design.layer_count(); ++index) {
        design.layer(index).offset.x += by.x;
        design.layer(index).offset.y += by.y;
    }
}

std::vector<double> all_that_moves(const Scene& scene) {
    const twin::Design& design = scene.design;
    std::vector<double> key{static_cast<double>(scene.task), static_cast<double>(scene.object),
                            design.input.offset.x.si(), design.input.offset.y.si()};
    for (int index = 0; index < design.gap_count(); ++index) key.push_back(design.gap(index).length.si());
    for (int index = 0; index < design.layer_count(); ++index) {
        const twin::Layer& layer = design.layer(index);
        key.insert(key.end(),
                   {layer.offset.x.si(), layer.offset.y.si(), static_cast<double>(layer.relief.fingerprint())});
    }
    for (const twin::Plate& plate : design.plates) key.push_back(plate.angle.si());
    key.push_back(static_cast<double>(twin::fingerprint_of(scene.projected.values())));
    return key;
}

}  // namespace

LightPath::LightPath(const yaml::Node& root, const Instruments& instruments, const SensorFormat& sensor,
                     std::uint64_t seed)
    : twin_({.processor = twin::Processor::cpu}), renderings_(static_cast<std::size_t>(cache_size.si())) {
    const yaml::Node path = root["light_path"];
    path.allow_keys({"source",      "brightness",   "polarization", "filter",       "bandwidth",   "shutter",
                     "polarizer",   "slide",        "slide_focus",  "objects",      "design",      "turntable",
                     "carriage",    "in_beam",      "sensor_stage", "sensor_focus", "diffuser_at", "monitor",
                     "fibre_spot",  "wafer",        "wafer_origin", "wafer_pitch",  "projector",   "mirror_pitch",
                     "tasks",       "layer_stages", "layer_origin", "plates",       "sampling",    "wheel",
                     "line_filters"});
    const auto optional = [&](std::string_view key, std::size_t axes) -> const Emulator* {
        const auto name = path.find(key);
        return name ? &with_axes(axes, *name, instruments) : nullptr;
    };
    source_ = &instruments(path["source"]);
    filter_ = &instruments(path.find("filter").value_or(path["source"]));
    projector_ = optional("projector", 0);
    sampling_ = path.get("sampling", 0_um);
    shutter_ = optional("shutter", 0);
    polarizer_ = optional("polarizer", 1);
    slide_ = optional("slide", 3);
    turntable_ = optional("turntable", 1);
    carriage_ = optional("carriage", 1);
    sensor_stage_ = optional("sensor_stage", 1);
    wheel_ = FilterWheel(path, optional("wheel", 1));
    wafer_ = optional("wafer", 3);
    wafer_origin_ = path.get("wafer_origin", 0_mm);
    wafer_pitch_ = path.get("wafer_pitch", 1_mm);
    if (wafer_pitch_ <= 0_mm) path["wafer_pitch"].fail("the pitch is not positive", "Give the copies' spacing");
    brightness_ = path.get("brightness", 1e7);
    bandwidth_ = path.get("bandwidth", 5_nm);
    if (brightness_ < 0 || bandwidth_ < 0_nm) path.fail("brightness or bandwidth is negative", "Give zero or more");
    polarization_ = path.get("polarization", 45_deg);
    slide_focus_ = path.get("slide_focus", 0_mm);
    in_beam_ = path.get("in_beam", 0_mm);
    if (const auto position = path.find("diffuser_at")) diffuser_at_ = position->as<Length>();
    fibre_spot_ = path.get("fibre_spot", 0_um);
    sensor_focus_ = path.get("sensor_focus", 0_mm);

    read_designs(root, sensor, seed);
    mount_ = DeviceMount(path, instruments, design_);
    if (projector_ == nullptr) read_objects(path["objects"]);
    if (projector_ != nullptr && slide_ != nullptr)
        path["slide"].fail("the projector takes the slide's place", "Keep one of them");
}

double LightPath::transmission() const {
    double share = source_->output() * (shutter_ != nullptr ? shutter_->output() : 1);
    if (polarizer_ != nullptr) {
        const Angle between = Angle::from_si(polarizer_->positions()[0]) + hidden_.polarizer_zero - polarization_;
        share *= std::lerp(std::pow(std::cos(between.si()), 2), 1.0, hidden_.polarizer_leak.si());
    }
    return share * hidden_.drift_after(now() - started_);
}

bool LightPath::place_copy(twin::Design& design) const {
    if (wafer_ == nullptr) return true;
    const auto travel = [&](int axis) { return length_on(*wafer_, axis) - wafer_origin_; };
    const Length x = wafer_pitch_ * std::round(travel(0) / wafer_pitch_);
    const Length y = wafer_pitch_ * std::round(travel(1) / wafer_pitch_);
    const double cosine = std::cos(hidden_.wafer_rotation.si());
    const double sine = std::sin(hidden_.wafer_rotation.si());
    const twin::Offset aside{travel(0) - (x * cosine - y * sine), travel(1) - (x * sine + y * cosine)};
    shift_layers(design, aside);
    const Length along = travel(2) + x * std::tan(hidden_.wafer_tilt.si());
    Length& before = design.gap(0).length += along;
    Length& after = design.gap(design.gap_count() - 1).length -= along;
    return std::max(abs(aside.x), abs(aside.y)) <= carriage_aperture && std::min(before, after) > 0_mm;
}

bool LightPath::place_device(twin::Design& design) const {
    const Length aside = carriage_ != nullptr ? length_on(*carriage_, 0) - in_beam_ : 0_mm;
    if (abs(aside) >= carriage_clear) {
        design = twin::without_device(design);
        return true;
    }
    if (!place_copy(design)) return false;
    const double half_turns = turntable_ != nullptr ? turntable_->positions()[0] / (180_deg).si() : 0;
    if (abs(aside) > carriage_aperture || abs(std::remainder(half_turns, 1) * 180_deg) > turntable_aperture)
        return false;
    if (std::lround(half_turns) % 2 != 0) {
        design = twin::turned_round(design);
        shift_layers(design, hidden_.turned_offset);
        design.gap(0).length += hidden_.turned_focus;
        design.gap(design.gap_count() - 1).length -= hidden_.turned_focus;
    }
    shift_layers(design, {aside, 0_mm});
    return true;
}

bool LightPath::place_slide(Scene& scene) const {
    if (slide_ == nullptr) return true;
    const auto offset_of = [&](const Object& object) {
        const Length along_y = length_on(*slide_, 1) - object.y;
        const twin::Offset& own = design_.input.offset;
        return twin::Offset{own.x + length_on(*slide_, 0) - object.x + along_y * std::sin(hidden_.stage_skew.si()),
                            own.y + along_y};
    };
    const auto distance = [&](const Object& object) {
        const twin::Offset offset = offset_of(object);
        return std::max(abs(offset.x), abs(offset.y));
    };
    const auto nearest = std::ranges::min_element(objects_, {}, distance);
    scene.object = nearest - objects_.begin();
    scene.design.input.offset = offset_of(*nearest);
    scene.design.gap(0).length -= length_on(*slide_, 2) - slide_focus_;
    return distance(*nearest) <= slide_aperture && scene.design.gap(0).length > 0_mm;
}

Scene LightPath::look() const {
    Scene scene{.task = task_, .design = design_};
    const double share = transmission();
    if (share <= 0) return scene;
    if (sensor_stage_ != nullptr) {
        Length& gap = scene.design.gap(scene.design.gap_count() - 1).length;
        gap += length_on(*sensor_stage_, 0) - sensor_focus_;
        if (gap <= 0_mm) return scene;
    }
    if (!mount_.place(scene.design, hidden_) || !place_device(scene.design) || !place_slide(scene) || !project(scene))
        return scene;
    scene.diffuse =
        diffuser_at_ && carriage_ != nullptr && abs(length_on(*carriage_, 0) - *diffuser_at_) < carriage_clear;
    for (const SpectralLine& line : filter_->lines()) {
        const Length wavelength = line.wavelength + hidden_.tuning;
        scene.lines.push_back({wavelength, line.amplitude * share * wheel_.transmission(wavelength, bandwidth_)});
    }
    return scene;
}

std::pair<Power, Length> LightPath::monitor(const Scene& scene) const {
    Power total;
    Length mean;
    for (const SpectralLine& line : scene.lines) {
        const Power power = 1_mW * line.amplitude.si() * supercontinuum(line.wavelength) * (525_nm / line.wavelength);
        total += power;
        if (total > Power()) mean += (line.wavelength - mean) * (power / total);
    }
    const twin::Offset& offset = scene.design.input.offset;
    if (fibre_spot_ > 0_um)
        total = total * std::exp(-std::pow(std::hypot(offset.x / fibre_spot_, offset.y / fibre_spot_), 2));
    return {total, mean};
}

std::vector<Illumination> LightPath::illuminate(const Scene& scene) {
    std::vector<Illumination> light;
    const auto add = [&](Length wavelength, Length bandwidth, double share) {
        light.push_back(
            {wavelength, brightness_ * share * supercontinuum(wavelength), render(scene, wavelength, bandwidth)});
    };
    for (const SpectralLine& line : scene.lines) {
        add(line.wavelength, bandwidth_, line.amplitude.si());
        if (hidden_.side_lobes == 0_percent) continue;
        // Where sinc squared has its first side lobes, for a main lobe of this width.
        for (const double side : {-1.61, 1.61}) {
            add(line.wavelength + side * bandwidth_, 0_nm, line.amplitude.si() * hidden_.side_lobes.si());
        }
    }
    return light;
}

std::shared_ptr<const Rendering> LightPath::render(const Scene& scene, Length wavelength, Length bandwidth) {
    if (scene.diffuse) return std::make_shared<Rendering>(Rendering{.even = 0.25F});
    std::vector<double> key = all_that_moves(scene);
    key.insert(key.end(), {wavelength.si(), bandwidth.si()});
    return renderings_.get(key, most_pixels(scene.design, width_) * sizeof(float), [&] {
        const Image& input = projector_ != nullptr ? scene.projected : objects_[scene.object].image;
        Rendering rendering = render_on_sensor(twin_, scene.design, input,
                                               {wavelength, bandwidth, twin::Direction::forward, sampling_}, width_);
        if (hidden_.sensor_mirrored) rendering.mirror(scene.design.output.pixels.columns);
        return rendering;
    });
}

}  // namespace lightbench::virtual_bench

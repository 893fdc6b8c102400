#include "sim/bench/optics/device_mount.hpp"

namespace lightbench::virtual_bench {
namespace {

/// Further than this from its place, a layer's mount blocks the beam.
constexpr Length layer_aperture = 300_um;

}  // namespace

DeviceMount::DeviceMount(const yaml::Node& path, const Instruments& instruments, const twin::Design& design)
    : origin_(path.get("layer_origin", 0_mm)) {
    if (const auto stages = path.find("layer_stages")) {
        for (const yaml::Node& name : stages->items(design.layer_count()))
            stages_.push_back(&with_axes(3, name, instruments));
    }
    if (const auto plates = path.find("plates")) {
        std::vector<std::string> numbers(design.plates.size());
        for (std::size_t plate = 0; plate < numbers.size(); ++plate) numbers[plate] = std::to_string(plate + 1);
        for (const auto& [number, name] : plates->allow_keys(numbers).entries())
            rotators_[std::stoul(number) - 1] = &with_axes(1, name, instruments);
    }
}

bool DeviceMount::place(twin::Design& design, const HiddenErrors& hidden) const {
    for (const auto& [plate, rotator] : rotators_)
        design.plates.at(plate).angle = Angle::from_si(rotator->positions()[0]) + hidden.polarizer_zero;
    for (int layer = 0; layer < std::ssize(stages_); ++layer) {
        const auto travel = [&](int axis) { return Length::from_si(stages_[layer]->positions()[axis]) - origin_; };
        twin::Offset& offset = design.layer(layer).offset;
        offset.x += hidden.stages_opposed && layer % 2 == 1 ? -travel(0) : travel(0);
        offset.y += travel(1);
        if (std::max(abs(offset.x), abs(offset.y)) > layer_aperture || !move_along_beam(design, layer, travel(2)))
            return false;
    }
    return true;
}

bool move_along_beam(twin::Design& design, int layer, Length distance) {
    int layers = 0;
    twin::Gap* before = nullptr;
    for (auto& entry : design.stack) {
        auto* gap = std::get_if<twin::Gap>(&entry);
        if (gap == nullptr) {
            ++layers;
        } else if (layers == layer) {
            before = gap;
        } else if (layers == layer + 1 && before != nullptr) {
            before->length += distance;
            gap->length -= distance;
            return std::min(before->length, gap->length) > 0_mm;
        }
    }
    return distance == 0_mm;
}

}  // namespace lightbench::virtual_bench

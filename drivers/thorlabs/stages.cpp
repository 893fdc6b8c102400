#include "drivers/thorlabs/stages.hpp"

#include "drivers/ranges.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr double microsteps_per_turn = 409600;
constexpr double servo_period = 2048 / 6e6;

// Speeds, offsets, switch modes, gains and currents are those of Thorlabs' stage file.
constexpr Stage k10cr1{true, microsteps_per_turn / 3, {-360, 360}, 10, 10, 10, 4, 1, 0.1, 4, 1, 25};
constexpr Stage prm1z8{true, 1919.6418578623391, {-360, 360}, 10, 10, 10, 4, 1, 0.1, 4, 1, 25, {850, 150, 2720, 50}};
constexpr Stage z825{false, 34554.96, {0, 25}, 2.2, 1.5, 1, 0.3, 0.025, 0.002, 2, 2, 2.5, {435, 195, 993, 195}};
constexpr Stage nanomax{false, microsteps_per_turn / 0.5, {0, 4}, 2, 4, 1, 3, 0.01, 0.0005, 3, 1, 2.5, {}, 15};
constexpr Stage zst{false, 24 * 2048 * 40.866, {0, 25}, 1, 0.5, 0.5, 0.1, 0.02, 0.0005, 2, 2, 2, {}, 5, 0x30};
constexpr Stage zfs{false, 24 * 2048 * 400 / 9.0, {0, 25}, 1.5, 1, 0.5, 0.1, 0.02, 0.0005, 2, 2, 2, {}, 5, 0x40};
constexpr Stage lts{false, microsteps_per_turn, {0, 150}, 20, 20, 2, 0.5, 0.05, 0.002, 2, 2, 40};

/// A list gives each bay its own value.
yaml::Node of_bay(const yaml::Node& node, int bay) { return node.is_list() ? node.items(3).at(bay) : node; }

Stage named_stage(const yaml::Node& options, Controller controller, int bay) {
    if (controller == Controller::k10cr1) return k10cr1;
    if (controller == Controller::kdc101) {
        const std::size_t choice = options["stage"].choice({"Z825", "Z812", "Z806", "PRM1Z8"});
        if (choice == 3) return prm1z8;
        Stage stage = z825;
        stage.travel.high = std::array{25, 12, 6}.at(choice);
        return stage;
    }
    if (controller == Controller::kst101) {
        const std::size_t choice = options["stage"].choice({"ZST206", "ZST213", "ZST225", "ZFS06", "ZFS13", "ZFS25"});
        Stage stage = choice < 3 ? zst : zfs;
        stage.travel.high = std::array{6, 13, 25}.at(choice % 3);
        stage.actuator += choice % 3;
        return stage;
    }
    if (controller == Controller::lts) {
        Stage stage = lts;
        if (options["stage"].choice({"LTS150", "LTS300"}) == 1) stage.travel.high = 300;
        return stage;
    }
    Stage stage = nanomax;
    if (options["stage"].choice({"NanoMax-300", "NanoMax-600"}) == 1 && bay < 2) {
        stage.counts_per_unit = microsteps_per_turn / 0.75;
        stage.homing_offset = 5.5;
    }
    stage.switch_is_assumed = !options.find("actuator");
    if (!stage.switch_is_assumed && of_bay(options["actuator"], bay).choice({"DRV001", "DRV208"}) == 1) {
        stage.forward_switch = 2;
        stage.actuator = 0xB2;
    }
    return stage;
}

}  // namespace

Stage stage_of(const yaml::Node& options, Controller controller, int bay) {
    Stage stage = named_stage(options, controller, bay);
    const Dimension dimension = stage.rotary ? Dimension::angle : Dimension::length;
    const double unit = stage.rotary ? (1_deg).si() : (1_mm).si();
    const auto read = [&](std::string_view key, std::string_view suffix, Range<double> range) -> std::optional<double> {
        auto node = options.find(key);
        if (!node) return std::nullopt;
        if (controller == Controller::bsc203) node = of_bay(*node, bay);
        const std::string& text = node->text();
        if (!text.ends_with(suffix)) node->fail("a speed is a distance per second", "Write it as 2 mm/s or 10 deg/s");
        return node->blame([&] {
            const double value = parse_si(text.substr(0, text.size() - suffix.size()), dimension);
            require_within(key, value, {range.low * unit, range.high * unit}, dimension);
            return value / unit;
        });
    };
    const double count = 1 / stage.counts_per_unit;
    stage.counts_per_unit = 1 / read("count", "", {count / 10, count * 100}).value_or(count);
    stage.speed = read("speed", "/s", stage.speeds()).value_or(stage.speed);
    stage.backlash = read("backlash", "", {0, 10 * stage.backlash}).value_or(stage.backlash);
    return stage;
}

double velocity_scale(Controller controller) { return controller == Controller::kdc101 ? servo_period * 65536 : 53.68; }

double acceleration_scale(Controller controller) {
    return controller == Controller::kdc101 ? servo_period * servo_period * 65536 : 1 / 90.9;
}

}  // namespace lightbench::drivers::thorlabs

#include "drivers/genicam/features.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "common/text.hpp"
#include "common/units.hpp"

namespace lightbench::drivers::genicam {
namespace {

/// Cameras round a real number to steps that they need not state.
constexpr double rounding = 0.02;

/// Under the standard's names. A camera may lack any of them.
const std::vector<Feature> raw_and_steady{
    {"ExposureAuto", "Off"},   {"ExposureMode", "Timed"},     {"GainAuto", "Off"},
    {"BlackLevelAuto", "Off"}, {"BalanceWhiteAuto", "Off"},   {"GammaEnable", "false"},
    {"LUTEnable", "false"},    {"TestPattern", "Off"},        {"ReverseX", "false"},
    {"ReverseY", "false"},     {"ChunkModeActive", "false"},  {"BinningHorizontal", "1"},
    {"BinningVertical", "1"},  {"DecimationHorizontal", "1"}, {"DecimationVertical", "1"}};

ArvGcFeatureNode* node_of(ArvCamera* camera, const Feature& feature) {
    ArvGcNode* node = arv_device_get_feature(arv_camera_get_device(camera), feature.name.c_str());
    if (ARV_IS_GC_FEATURE_NODE(node) != 0) return ARV_GC_FEATURE_NODE(node);
    throw Error(Cause::bad_input, "the camera has no feature " + feature.name,
                "'arv-tool-0.8 features' lists those that it has", feature.place);
}

std::string value_of(ArvGcFeatureNode* node) {
    const char* text = call(arv_gc_feature_node_get_value_as_string, node);
    return text != nullptr ? text : "";
}

/// As Aravis writes it. Given 010, it would read an octal number.
std::string spelt_for(ArvGcFeatureNode* node, const Feature& feature) {
    if (ARV_IS_GC_ENUMERATION(node) != 0 || ARV_IS_GC_STRING(node) != 0) return feature.value;
    if (ARV_IS_GC_BOOLEAN(node) != 0) {
        if (const auto on = parse_switch(feature.value)) return *on ? "true" : "false";
    } else if (const auto number = parse_number(feature.value)) {
        return fmt::format("{:.17g}", *number);
    }
    throw Error(Cause::bad_input, fmt::format("{} cannot be {:?}", feature.name, feature.value),
                "Give true or false for a switch, and a number in the camera's own unit", feature.place);
}

}  // namespace

void make_raw_and_steady(ArvCamera* camera) {
    const auto has = [&](const std::string& name) {
        return call(arv_camera_is_feature_available, camera, name.c_str()) != 0;
    };
    std::vector<Feature> features = raw_and_steady;
    // Where gamma has a switch, its value is locked while that is off.
    if (!has("GammaEnable")) features.push_back({"Gamma", "1"});
    for (const Feature& feature : features) {
        if (!has(feature.name)) continue;
        ArvGcFeatureNode* node = node_of(camera, feature);
        if (value_of(node) != feature.value)
            call(arv_gc_feature_node_set_value_from_string, node, feature.value.c_str());
    }
}

void set_feature(ArvCamera* camera, const Feature& feature) {
    if (feature.name == "ExposureTime" || feature.name == "ExposureTimeAbs")
        throw Error(Cause::bad_input, "each capture sets " + feature.name, "Set 'exposure' in the plan", feature.place);
    ArvGcFeatureNode* node = node_of(camera, feature);
    // By default Aravis sends a value that is out of range, and the camera does what it likes with it.
    arv_camera_set_range_check_policy(camera, ARV_RANGE_CHECK_POLICY_ENABLE);
    try {
        call(arv_gc_feature_node_set_value_from_string, node, spelt_for(node, feature).c_str());
    } catch (const Error& error) {
        throw error.at(feature.place);
    }
    arv_camera_set_range_check_policy(camera, ARV_RANGE_CHECK_POLICY_DEFAULT);
}

void confirm_feature(ArvCamera* camera, const Feature& feature) {
    ArvGcFeatureNode* node = node_of(camera, feature);
    if (arv_gc_feature_node_get_actual_access_mode(node) == ARV_GC_ACCESS_MODE_WO) return;
    const std::string asked = spelt_for(node, feature);
    const std::string held = value_of(node);
    if (held == asked) return;
    if (ARV_IS_GC_FLOAT(node) != 0 && ARV_IS_GC_INTEGER(node) == 0) {
        const double wanted = parse_number(asked).value_or(NAN);
        if (std::abs(parse_number(held).value_or(NAN) - wanted) <= rounding * std::abs(wanted)) return;
    }
    throw Error(
        Cause::out_of_range, fmt::format("{} ends up as {}, not {}", feature.name, held, feature.value),
        "Give a value that the camera takes. The keys 'gain', 'bits', 'region' and 'trigger' set their own features",
        feature.place);
}

}  // namespace lightbench::drivers::genicam

#include "drivers/genicam/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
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

/// Under makers' own names, presets first, since they set others. A camera locks those that have no effect at present.
const std::vector<Feature> unprocessed{
    // Basler. A preset brings a colour matrix and a gamma of 0.4, whatever the pixel format.
    {"LightSourcePreset", "Off"},
    {"LightSourceSelector", "Off"},
    {"BslLightSourcePreset", "Off"},
    {"BslColorSpace", "Off"},
    {"BslColorSpaceMode", "RGB"},
    {"ColorAdjustmentEnable", "false"},
    {"BslContrast", "0"},
    {"BslBrightness", "0"},
    // FLIR, and Point Grey before it.
    {"IspEnable", "false"},
    {"SharpeningEnable", "false"},
    {"SaturationEnable", "false"},
    {"ColorTransformationEnable", "false"},
    {"GammaEnabled", "false"},
    {"SharpnessEnabled", "false"},
    {"HueEnabled", "false"},
    {"SaturationEnabled", "false"},
    // Allied Vision and IDS.
    {"ColorTransformationMode", "Off"},
    {"ContrastEnable", "false"},
    {"ColorCorrectionMode", "Off"}};

/// A limit on the frame rate is one on the exposure too.
const std::vector<Feature> unpaced{{"AcquisitionFrameRateAuto", "Off"},
                                   {"AcquisitionFrameRateEnable", "false"},
                                   {"AcquisitionFrameRateEnabled", "false"}};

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

bool has(ArvCamera* camera, const std::string& name) {
    return call(arv_camera_is_feature_available, camera, name.c_str()) != 0;
}

void impose(ArvCamera* camera, const Feature& feature) {
    if (!has(camera, feature.name)) return;
    ArvGcFeatureNode* node = node_of(camera, feature);
    if (value_of(node) != feature.value) call(arv_gc_feature_node_set_value_from_string, node, feature.value.c_str());
}

void impose_unless_locked(ArvCamera* camera, const Feature& feature) {
    if (can_set(camera, feature.name)) impose(camera, feature);
}

/// Turning the automatic white balance off leaves its last ratios in force.
void unbalance(ArvCamera* camera) {
    const char* selector = "BalanceRatioSelector";
    if (!has(camera, selector)) return;
    guint count = 0;
    const std::shared_ptr<const char*> colours(
        call(arv_camera_dup_available_enumerations_as_strings, camera, selector, &count), g_free);
    for (const char* colour : std::span(colours.get(), count)) {
        impose(camera, {selector, colour});
        for (const char* ratio : {"BalanceRatio", "BalanceRatioAbs"}) impose_unless_locked(camera, {ratio, "1"});
    }
}

}  // namespace

bool can_set(ArvCamera* camera, const std::string& name) {
    if (!has(camera, name)) return false;
    ArvGcFeatureNode* node = node_of(camera, {name});
    return call(arv_gc_feature_node_is_locked, node) == 0 &&
           arv_gc_feature_node_get_actual_access_mode(node) != ARV_GC_ACCESS_MODE_RO;
}

bool names_any(const std::vector<Feature>& features, std::string_view start) {
    return std::ranges::any_of(features, [&](const Feature& each) { return each.name.starts_with(start); });
}

void make_raw_and_steady(ArvCamera* camera, const std::vector<Feature>& chosen) {
    const auto apply = [&](const std::vector<Feature>& features, void (*set)(ArvCamera*, const Feature&)) {
        for (const Feature& feature : features) {
            if (std::ranges::count(chosen, feature.name, &Feature::name) == 0) set(camera, feature);
        }
    };
    apply(unprocessed, impose_unless_locked);
    apply(raw_and_steady, impose);
    // Where gamma has a switch, its value is locked while that is off.
    if (!has(camera, "GammaEnable") && !has(camera, "GammaEnabled")) apply({{"Gamma", "1"}}, impose);
    if (!names_any(chosen, "Balance")) unbalance(camera);
    if (!names_any(chosen, "AcquisitionFrameRate")) apply(unpaced, impose_unless_locked);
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

#include "daemon/bench/parameter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/array_file.hpp"
#include "common/black_and_white.hpp"
#include "common/grey_levels.hpp"
#include "common/text.hpp"
#include "daemon/bench/projector_field.hpp"
#include "drivers/grey_projector.hpp"
#include "drivers/pattern.hpp"

namespace lightbench::daemon {
namespace {

std::vector<std::string_view> list_items(std::string_view text) {
    std::vector<std::string_view> items;
    // A comma between digits is a decimal comma, which the number's reader explains.
    for (std::size_t at = 1; at < text.size(); ++at) {
        if (text[at] != ',' || std::isdigit(static_cast<unsigned char>(text[at - 1])) != 0) continue;
        items.push_back(text.substr(0, at));
        text.remove_prefix(at + 1);
        at = 0;
    }
    items.push_back(text);
    return items;
}

std::string describe_range(const Parameter& parameter) {
    const auto& [low, high] = parameter.range;
    if (std::isinf(low)) return "at most " + parameter.format(high);
    if (std::isinf(high)) return "at least " + parameter.format(low);
    return parameter.format(low) + " to " + parameter.format(high);
}

bool is_within_limits(const Parameter& parameter, double number) {
    // The same limit, reached in other units, may differ in its last bit.
    const double slack = std::abs(number) * 1e-14;
    return std::isfinite(number) && number >= parameter.range.low - slack && number <= parameter.range.high + slack;
}

void check_number(const Parameter& parameter, double number) {
    if (is_within_limits(parameter, number)) return;
    throw Error(Cause::out_of_range, fmt::format("{}: {} is past its limits", parameter.name, parameter.format(number)),
                "It may be " + describe_range(parameter));
}

Picture fitting_picture(const Parameter& pattern, std::string label, const std::function<drivers::Pattern()>& make) {
    const auto field = ProjectorField::of(*pattern.instrument);
    Picture picture{std::move(label)};
    try {
        picture.pattern = std::make_shared<drivers::Pattern>(make());
        if (!field || picture.pattern->shape() != field->pixels)
            drivers::require_mirror_shape(picture.pattern->shape(), pattern.instrument->parts().projector->shape());
    } catch (const Error& error) {
        if (!field || !picture.pattern) throw error.about(pattern.name);
        throw Error(
            error.cause(), pattern.name + ": " + error.problem(),
            fmt::format("Give it that size, or the field's {} x {}", field->pixels.rows, field->pixels.columns));
    }
    return picture;
}

}  // namespace

std::vector<double> numbers_in(const Value& value) {
    if (const auto* number = std::get_if<double>(&value)) return {*number};
    const auto* numbers = std::get_if<std::vector<double>>(&value);
    return numbers != nullptr ? *numbers : std::vector<double>{};
}

Value value_of(const std::vector<double>& numbers) {
    if (numbers.empty()) return {};
    return numbers.size() == 1 ? Value(numbers.front()) : Value(numbers);
}

const Value* find_value(const Settings& settings, const Parameter* parameter) {
    const auto found = std::ranges::find(settings, parameter, &Assignment::parameter);
    return found == settings.end() ? nullptr : &found->value;
}

void assign(Settings& settings, Assignment assignment) {
    const auto found = std::ranges::find(settings, assignment.parameter, &Assignment::parameter);
    if (found == settings.end()) {
        settings.push_back(std::move(assignment));
    } else {
        *found = std::move(assignment);
    }
}

const Parameter::Option& Parameter::option(const Value& choice) const {
    return options.at(std::ranges::find(choices, std::get<std::string>(choice)) - choices.begin());
}

Value Parameter::parse(std::string_view text) const {
    text = trimmed(text);
    if (role == Role::prompt) return std::string(text);
    if (role == Role::picture)
        throw Error(Cause::bad_input, name + " takes an image",
                    "Name its file in a plan or to 'lightbench set', or use Show");
    Value value = std::string(text);
    auto choice = std::ranges::find(choices, text);
    if (choice == choices.end()) choice = std::ranges::find(choices, lowered(text), lowered);
    const auto as_switch = parse_switch(text);
    if (choice != choices.end()) {
        value = *choice;
    } else if (as_switch && choices == std::vector<std::string>{"off", "on"}) {
        value = *as_switch ? on : off;
    } else if (numeric && settable()) {
        std::vector<double> numbers;
        try {
            for (const auto item : list_items(text)) numbers.push_back(parse_si(item, dimension));
        } catch (const Error& error) {
            throw error.about(name);
        }
        value = value_of(numbers);
    }
    check(value);
    return value;
}

Value Parameter::parse(const yaml::Node& node) const {
    return node.blame([&]() -> Value {
        if (role == Role::picture) return picture(node.text(), node.file());
        if (!node.is_list() || most_values == 1) return parse(node.text());
        std::vector<double> numbers;
        for (const yaml::Node& item : node.items()) numbers.push_back(item.si(dimension));
        check(value_of(numbers));
        return value_of(numbers);
    });
}

Picture Parameter::picture(std::string label, const Image& image) const {
    const int levels = drivers::levels_of(instrument->parts());
    return fitting_picture(*this, std::move(label),
                           [&] { return levels > 0 ? grey_levels(image, levels) : black_and_white(image); });
}

Picture Parameter::picture(std::string label, const File& file) const {
    if (drivers::levels_of(instrument->parts()) > 0) return picture(std::move(label), read_image(file));
    return fitting_picture(*this, std::move(label), [&] { return read_black_and_white(file); });
}

void Parameter::check(const Value& value) const {
    if (!settable()) throw Error(Cause::bad_input, name + " can only be read", "Leave it out");
    if (role == Role::prompt || role == Role::picture) return;
    if (const auto* text = std::get_if<std::string>(&value)) {
        if (std::ranges::find(choices, *text) != choices.end()) return;
        throw Error(Cause::bad_input, fmt::format("{} cannot be '{}'", name, *text), suggest(*text, choices));
    }
    if (!numeric) throw Error(Cause::bad_input, name + " is not a number", suggest("", choices));
    const std::vector<double> numbers = numbers_in(value);
    if (numbers.empty() || numbers.size() > most_values) {
        throw Error(Cause::out_of_range, fmt::format("{} is given {} values", name, numbers.size()),
                    most_values == 1 ? "Give one" : fmt::format("Give 1 to {}", most_values));
    }
    for (const double number : numbers) check_number(*this, number);
}

bool Parameter::overshoots(double from, double to) const {
    if (!motion.turning_point) return false;
    const double turn = std::clamp(motion.turning_point(from, to), motion.travel.low, motion.travel.high);
    return turn != to && !is_within_limits(*this, turn);
}

drivers::Range<double> Parameter::free_range() const {
    const auto inside = [&](double far_end, double end) {
        constexpr double against_rounding = 1 + 1e-9;
        return overshoots(far_end, end) ? end + (end - motion.turning_point(far_end, end)) * against_rounding : end;
    };
    return {inside(range.high, range.low), inside(range.low, range.high)};
}

void Parameter::check_move(double from, double to) const {
    if (!overshoots(from, to)) return;
    throw Error(Cause::out_of_range,
                fmt::format("{}: moving to {} would overshoot to {}, past its limits", name, format(to),
                            format(motion.turning_point(from, to))),
                std::string(overshoot_remedy));
}

std::string Parameter::format(const Value& value) const {
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    if (const auto* shown = std::get_if<Picture>(&value)) return shown->name;
    std::string text;
    for (const double number : numbers_in(value))
        text += (text.empty() ? "" : ", ") + format_named(name, number, dimension);
    return text;
}

store::Cell Parameter::cell(const Value& value) const {
    if (const auto* number = std::get_if<double>(&value)) return *number;
    if (std::holds_alternative<std::monostate>(value)) return {};
    return format(value);
}

}  // namespace lightbench::daemon

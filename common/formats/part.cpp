#include "common/formats/part.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

#include "common/error.hpp"
#include "common/text.hpp"

namespace lightbench::formats {
namespace {

const std::vector<std::string> keys{"page", "pages",   "channel", "slice",  "frame",
                                    "rows", "columns", "packing", "stride", "offset"};

}  // namespace

Part::Part(std::string_view text) {
    while (!text.empty()) {
        const std::string_view piece = text.substr(0, text.find(':'));
        text.remove_prefix(std::min(piece.size() + 1, text.size()));
        const auto equals = piece.find('=');
        // A path in HDF5 may hold both marks.
        if (equals == piece.npos || piece.find('/') != piece.npos) {
            array_.append(array_.empty() ? "" : ":").append(piece);
            continue;
        }
        const std::string key(piece.substr(0, equals));
        if (std::ranges::count(keys, key) == 0)
            throw Error(Cause::bad_input, fmt::format("the option '{}' is unknown", key), suggest(key, keys));
        if (!options_.emplace(key, piece.substr(equals + 1)).second)
            throw Error(Cause::bad_input, fmt::format("the option '{}' is repeated", key), "Keep one of them");
    }
}

std::string Part::take_array(const std::vector<std::string>& arrays) {
    constexpr std::size_t most_listed = 12;
    if (arrays.empty())
        throw Error(Cause::bad_input, "it holds no array of numbers", "Save the image as a full numeric array");
    std::string name = std::exchange(array_, {});
    if (name.starts_with('/')) name.erase(0, 1);
    if (std::ranges::count(arrays, name) > 0) return name;
    if (!name.empty())
        throw Error(Cause::bad_input, fmt::format("it has no array of numbers named '{}'", name),
                    suggest(name, arrays));
    if (arrays.size() == 1) return arrays.front();
    throw Error(Cause::bad_input,
                fmt::format("it holds {} arrays: {}{}", arrays.size(),
                            fmt::join(std::span(arrays).first(std::min(arrays.size(), most_listed)), ", "),
                            arrays.size() > most_listed ? " and more" : ""),
                fmt::format("Name one after the file's name, as in ':{}'", arrays.front()));
}

std::optional<std::size_t> Part::take_word(const std::string& key, const std::vector<std::string>& words) {
    const auto option = options_.extract(key);
    if (option.empty()) return std::nullopt;
    const auto found = std::ranges::find(words, lowered(option.mapped()));
    if (found != words.end()) return found - words.begin();
    throw Error(Cause::bad_input, fmt::format("{} cannot be '{}'", key, option.mapped()),
                fmt::format("The choices are {}", fmt::join(words, ", ")));
}

std::optional<std::uint64_t> Part::take_number(const std::string& key, std::uint64_t least, std::uint64_t most) {
    const auto option = options_.extract(key);
    if (option.empty()) return std::nullopt;
    const std::string& text = option.mapped();
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc{} && end == text.data() + text.size() && value >= least && value <= most) return value;
    throw Error(Cause::bad_input, fmt::format("{} cannot be '{}'", key, text),
                fmt::format("Give a whole number from {} to {}", least, most));
}

void Part::refuse_rest() const {
    if (array_.empty() && options_.empty()) return;
    throw Error(Cause::bad_input,
                fmt::format("'{}' does not apply to this file", array_.empty() ? options_.begin()->first : array_),
                "Remove it from the file's name");
}

}  // namespace lightbench::formats

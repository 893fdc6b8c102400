#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/units.hpp"

namespace lightbench::yaml {

/// A value in a YAML file, read strictly. Every refusal names the file and the line.
class Node {
public:
    /// Refuses repeated keys, several documents, and files past the limits on size, nesting and aliases.
    static Node parse(const File& file);

    bool is_map() const;
    bool is_list() const;
    bool is_scalar() const;
    bool is_null() const;

    /// Refuses a map with any other key, naming the nearest. Call it before reading a map.
    const Node& allow_keys(const std::vector<std::string>& keys) const;
    /// A key that must be there.
    Node operator[](std::string_view key) const;
    std::optional<Node> find(std::string_view key) const;
    /// In the file's order. An empty value counts as an empty map, and likewise as an empty list.
    std::vector<std::pair<std::string, Node>> entries() const;
    std::vector<Node> items() const;
    /// A list of exactly `count` items.
    std::vector<Node> items(std::size_t count) const;
    /// The items of a list, or this value alone.
    std::vector<Node> one_or_more() const;

    const std::string& text() const;
    /// The position of this word among `words`, in any letter case.
    std::size_t choice(const std::vector<std::string>& words) const;
    double si(Dimension dimension) const;
    /// For a step or a tolerance, where "2 °C" is 2 K.
    double difference(Dimension dimension) const;
    std::int64_t integer(std::int64_t least, std::int64_t most) const;
    /// The file that this value names, relative to the file that it stands in.
    File file() const;

    /// As text, bool, double or a quantity such as Length.
    template <class T>
    T as() const {
        if constexpr (std::is_same_v<T, std::string>) {
            return text();
        } else if constexpr (std::is_same_v<T, bool>) {
            return boolean();
        } else if constexpr (std::is_same_v<T, double>) {
            return si(Dimension::number);
        } else {
            return T::from_si(si(T::dimension));
        }
    }

    template <class T>
    T get(std::string_view key, T otherwise) const {
        const auto found = find(key);
        return found ? found->as<T>() : std::move(otherwise);
    }

    Place place() const;
    /// The file that this value stands in.
    const File& source() const;
    [[noreturn]] void fail(std::string problem, std::string remedy, Cause cause = Cause::bad_input) const;

    /// Runs `action`, and places here any Error of its that has no place.
    template <class Action>
    decltype(auto) blame(Action action) const {
        try {
            return action();
        } catch (const Error& error) {
            if (!error.place().file.empty()) throw;
            throw error.at(place());
        }
    }

    struct Data;

private:
    Node(File file, std::shared_ptr<const Data> data) : file_(std::move(file)), data_(std::move(data)) {}
    bool boolean() const;
    void require_map() const;

    File file_;
    std::shared_ptr<const Data> data_;
};

}  // namespace lightbench::yaml

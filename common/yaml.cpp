#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text.hpp"
#include "common/yaml_watch.hpp"

namespace lightbench::yaml {

using Kind = Node::Data::Kind;
using Question = Watcher::Question;

Node Node::parse(const File& file) {
    auto root = read_tree(file);
    if (watcher != nullptr) watcher->parsed(file, root);
    return {file, std::move(root)};
}

bool Node::is_map() const { return data_->kind == Kind::map; }
bool Node::is_list() const { return data_->kind == Kind::list; }
bool Node::is_scalar() const { return data_->kind == Kind::scalar; }
bool Node::is_null() const { return data_->kind == Kind::null; }

void Node::require_map() const {
    if (!is_map() && !is_null()) {
        fail(data_->subject() + " must hold keys and values", "Write 'key: value', with a space after the colon");
    }
}

const Node& Node::allow_keys(const std::vector<std::string>& keys) const {
    if (watcher != nullptr) watcher->asked(*data_, Question::allowed_keys, keys);
    require_map();
    for (const auto& child : data_->children) {
        if (std::ranges::find(keys, child->key) != keys.end()) continue;
        // Within braces, a comma ends the value.
        const bool is_fraction = child->kind == Kind::null && child->key.find_first_of("0123456789") == 0;
        throw Error(Cause::bad_input, fmt::format("unknown key '{}'", child->key),
                    is_fraction ? "Write a decimal point, not a comma" : suggest(child->key, keys),
                    {file_.path(), child->key_line});
    }
    return *this;
}

std::optional<Node> Node::find(std::string_view key) const {
    if (watcher != nullptr) watcher->asked(*data_, Question::key, std::vector{std::string(key)});
    require_map();
    const auto found = std::ranges::find(data_->children, key, &Data::key);
    if (found == data_->children.end()) return std::nullopt;
    return Node(file_, *found);
}

Node Node::operator[](std::string_view key) const {
    if (auto found = find(key)) return *found;
    fail(fmt::format("{} lacks the key '{}'", data_->subject(), key), "Add it");
}

std::vector<std::pair<std::string, Node>> Node::entries() const {
    if (watcher != nullptr) watcher->asked(*data_, Question::entries, {});
    require_map();
    std::vector<std::pair<std::string, Node>> result;
    result.reserve(data_->children.size());
    for (const auto& child : data_->children) result.emplace_back(child->key, Node(file_, child));
    return result;
}

std::vector<Node> Node::items() const {
    if (!is_list() && !is_null())
        fail(data_->subject() + " must be a list", "Write [a, b], or start each line with '- '");
    std::vector<Node> result;
    result.reserve(data_->children.size());
    for (const auto& child : data_->children) result.push_back(Node(file_, child));
    return result;
}

std::vector<Node> Node::items(std::size_t count) const {
    auto result = items();
    if (result.size() != count) {
        fail(fmt::format("{} has {} values", data_->subject(), result.size()), fmt::format("Give exactly {}", count));
    }
    return result;
}

std::vector<Node> Node::one_or_more() const { return is_list() ? items() : std::vector{*this}; }

const std::string& Node::text() const {
    if (is_null()) fail(data_->subject() + " has no value", "Give it one, or remove it");
    if (!is_scalar()) fail(data_->subject() + " must be a single value", "Remove the list or the keys under it");
    return data_->text;
}

std::size_t Node::choice(const std::vector<std::string>& words) const {
    if (watcher != nullptr) watcher->asked(*data_, Question::choice, words);
    const auto found = std::ranges::find(words, lowered(text()), lowered);
    if (found == words.end()) fail(fmt::format("{} cannot be '{}'", data_->subject(), text()), suggest(text(), words));
    return found - words.begin();
}

namespace {

template <class Parse>
double quantity_in(const Node& node, const std::string& key, Dimension dimension, Parse parse) {
    const std::string& written = node.text();
    try {
        return parse(written, dimension);
    } catch (const Error& error) {
        throw error.about(key).at(node.place());
    }
}

}  // namespace

double Node::si(Dimension dimension) const { return quantity_in(*this, data_->key, dimension, parse_si); }

double Node::difference(Dimension dimension) const {
    return quantity_in(*this, data_->key, dimension, parse_difference);
}

std::int64_t Node::integer(std::int64_t least, std::int64_t most) const {
    const auto value = parse_number(text());
    if (!value || *value != std::floor(*value) || *value < static_cast<double>(least) ||
        *value > static_cast<double>(most) || std::abs(*value) > 0x1p53) {
        fail(fmt::format("{} cannot be '{}'", data_->subject(), text()),
             fmt::format("Give a whole number from {} to {}", least, most));
    }
    return static_cast<std::int64_t>(*value);
}

bool Node::boolean() const {
    const auto value = parse_switch(text());
    if (!value) fail(fmt::format("{} cannot be '{}'", data_->subject(), text()), "Write true or false");
    return *value;
}

File Node::file() const { return file_.sibling(text(), place()); }

Place Node::place() const { return {file_.path(), data_->line}; }

const File& Node::source() const { return file_; }

void Node::fail(std::string problem, std::string remedy, Cause cause) const {
    throw Error(cause, std::move(problem), std::move(remedy), place());
}

}  // namespace lightbench::yaml

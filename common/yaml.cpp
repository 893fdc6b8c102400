#include "common/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "common/text.hpp"

namespace lightbench::yaml {

struct Node::Data {
    enum class Kind { null, scalar, list, map };
    Kind kind = Kind::null;
    int line = 0;
    std::string key;  ///< The key that this value, or its list, stands under.
    int key_line = 0;
    std::string text;
    std::vector<std::shared_ptr<const Data>> children;

    std::string subject() const { return key.empty() ? "the file" : "'" + key + "'"; }
};

namespace {

using Kind = Node::Data::Kind;

constexpr std::size_t largest_file = 8 << 20;
constexpr std::size_t most_values = 1'000'000;
constexpr std::size_t most_text = 4 * largest_file;
constexpr int deepest_nesting = 32;

std::string with_plain_spacing(std::string_view bytes) {
    // In UTF-16, which yaml-cpp also reads, those bytes mean something else.
    if (bytes.find('\0') != std::string_view::npos) return std::string(bytes);
    std::string text;
    for (; !bytes.empty(); bytes.remove_prefix(1)) {
        const bool no_break = bytes.starts_with("\u00A0");
        if (no_break || bytes.starts_with("\r\n")) bytes.remove_prefix(1);
        text += no_break ? ' ' : bytes.front() == '\r' ? '\n' : bytes.front();
    }
    return text;
}

/// Copies yaml-cpp's graph into a tree, counting what aliases expand to.
class TreeBuilder {
public:
    explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

    std::shared_ptr<const Node::Data> build(const YAML::Node& from, const std::string& key, int key_line, int depth) {
        auto data = std::make_shared<Node::Data>();
        data->key = key;
        data->key_line = key_line;
        // yaml-cpp marks an empty value at whatever follows it.
        data->line = from.IsNull() ? key_line : from.Mark().line + 1;
        text_ += key.size() + from.Scalar().size();
        if (depth > deepest_nesting) refuse(data->line, fmt::format("values nest over {} deep", deepest_nesting));
        if (++values_ > most_values || text_ > most_text) {
            refuse(data->line, "the file holds over a million values or 32 MiB, counting what its aliases repeat");
        }
        if (from.IsScalar()) {
            data->kind = Kind::scalar;
            data->text = from.Scalar();
        } else if (from.IsSequence()) {
            data->kind = Kind::list;
            for (const auto& item : from) data->children.push_back(build(item, key, data->line, depth + 1));
        } else if (from.IsMap()) {
            data->kind = Kind::map;
            add_entries(*data, from, depth);
        }
        return data;
    }

private:
    void add_entries(Node::Data& data, const YAML::Node& from, int depth) {
        std::unordered_set<std::string> seen;
        for (const auto& entry : from) {
            const Place place{path_, entry.first.Mark().line + 1};
            if (!entry.first.IsScalar())
                throw Error(Cause::bad_input, "a key is not a name", "Write 'name: value'", place);
            const std::string& key = entry.first.Scalar();
            if (!seen.insert(key).second) {
                throw Error(Cause::bad_input, fmt::format("the key '{}' is repeated", key), "Keep one of them", place);
            }
            data.children.push_back(build(entry.second, key, place.line, depth + 1));
        }
    }

    [[noreturn]] void refuse(int line, std::string problem) const {
        throw Error(Cause::too_large, std::move(problem), "Use ranges, or a table of points", {path_, line});
    }

    std::string path_;
    std::size_t values_ = 0;
    std::size_t text_ = 0;
};

}  // namespace

Node Node::parse(const File& file) {
    if (file.bytes().size() > largest_file) {
        throw Error(Cause::too_large, "a YAML file may have 8 MiB at most", "Use a table of points", {file.path()});
    }
    std::vector<YAML::Node> documents;
    try {
        // Text pasted from a page has no-break spaces, and yaml-cpp does not take a lone CR as the line break that it
        // is.
        documents = YAML::LoadAll(with_plain_spacing(file.bytes()));
    } catch (const YAML::Exception& error) {
        throw Error(Cause::bad_input, "this is not valid YAML: " + error.msg,
                    "Check the brackets and quotes, and indent with spaces", {file.path(), error.mark.line + 1});
    }
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.empty())
        throw Error(Cause::bad_input, "the file is empty", "Start from an example", {file.path(), 1});
    if (documents.size() > 1) {
        throw Error(Cause::bad_input, "a second YAML document starts here", "Remove the '---' before it",
                    {file.path(), documents[1].Mark().line + 1});
    }
    return {file, TreeBuilder(file.path()).build(documents.front(), "", 1, 0)};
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
    require_map();
    for (const auto& child : data_->children) {
        if (std::ranges::find(keys, child->key) != keys.end()) continue;
        throw Error(Cause::bad_input, fmt::format("unknown key '{}'", child->key), suggest(child->key, keys),
                    {file_.path(), child->key_line});
    }
    return *this;
}

std::optional<Node> Node::find(std::string_view key) const {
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
    const auto found = std::ranges::find(words, lowered(text()), lowered);
    if (found == words.end()) fail(fmt::format("{} cannot be '{}'", data_->subject(), text()), suggest(text(), words));
    return found - words.begin();
}

double Node::si(Dimension dimension) const {
    const std::string& written = text();
    try {
        return parse_si(written, dimension);
    } catch (const Error& error) {
        throw error.about(data_->key).at(place());
    }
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

File Node::file() const {
    // Files written on Windows part their paths with backslashes.
    std::string relative = text();
    std::ranges::replace(relative, '\\', '/');
    return file_.sibling(relative, place());
}

Place Node::place() const { return {file_.path(), data_->line}; }

const File& Node::source() const { return file_; }

void Node::fail(std::string problem, std::string remedy, Cause cause) const {
    throw Error(cause, std::move(problem), std::move(remedy), place());
}

}  // namespace lightbench::yaml

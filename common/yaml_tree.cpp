#include "common/yaml_tree.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "common/limits.hpp"
#include "common/utf8.hpp"

namespace lightbench::yaml {
namespace {

using Data = Node::Data;
using Kind = Data::Kind;
using YAML::anchor_t;
using YAML::Mark;

constexpr std::size_t most_values = 1'000'000;
constexpr std::size_t most_text = 4 * limits::yaml_bytes;
constexpr std::size_t deepest_nesting = 32;
const std::string use_less = "Use ranges, or a table of points";
const std::string check_syntax = "Check the brackets and quotes, and indent with spaces";

Error too_many_values(Place place) {
    return {Cause::too_large, "the file holds over a million values or 32 MiB, counting what its aliases repeat",
            use_less, std::move(place)};
}

/// Text pasted from a page has no-break spaces, and yaml-cpp does not take a lone CR as the line break that it is.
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

/// In a file that ends with a line break, yaml-cpp lets an unclosed quotation swallow the rest. So a comment ends it.
std::string with_last_comment(std::string text) {
    using namespace std::string_view_literals;
    if (text.ends_with("\n\0"sv)) return text.append("#\0"sv);
    if (text.ends_with("\0\n"sv)) return text.append("\0#"sv);
    return text.find('\0') == std::string::npos ? text + "\n#" : text;
}

/// Builds the tree as the parser goes, so that a file past a limit is refused there. Aliases share what they repeat.
class TreeBuilder final : public YAML::EventHandler {
public:
    explicit TreeBuilder(std::string path) : path_(std::move(path)) {}

    std::shared_ptr<const Data> root;

private:
    /// A value, and its size with every alias written out.
    struct Branch {
        Data data;
        std::size_t values = 1;
        std::size_t text = 0;
        std::size_t depth = 0;
    };

    struct Open {
        Branch branch;
        anchor_t anchor;
        std::optional<std::pair<std::string, int>> key;  ///< With its line, while it waits for its value.
        std::unordered_set<std::string> keys;
        std::vector<std::shared_ptr<const Data>> merged;
    };

    void OnDocumentStart(const Mark& mark) override {
        // At a stray comma, yaml-cpp would start empty documents for ever.
        if (std::exchange(document_start_, mark.pos) == mark.pos)
            throw Error(Cause::bad_input, "this is not valid YAML: a stray mark", check_syntax, at(mark.line + 1));
    }
    void OnDocumentEnd() override {}

    void OnNull(const Mark& mark, anchor_t anchor) override { add_leaf({begun(Kind::null, mark)}, anchor); }

    void OnScalar(const Mark& mark, const std::string&, anchor_t anchor, const std::string& text) override {
        if (!is_utf8(text))
            throw Error(Cause::bad_input, "this line is not UTF-8 text", "Save the file as UTF-8", at(mark.line + 1));
        Branch leaf{begun(Kind::scalar, mark), 1, text.size()};
        leaf.data.text = text;
        add_leaf(std::move(leaf), anchor);
    }

    void OnAlias(const Mark& mark, anchor_t anchor) override {
        const auto found = anchors_.find(anchor);
        if (found == anchors_.end())
            throw Error(Cause::bad_input, "an alias stands inside what it repeats", "Remove it", at(mark.line + 1));
        Branch copy = found->second;
        const Data here = begun(copy.data.kind, mark);
        copy.data.key = here.key;
        copy.data.key_line = here.key_line;
        copy.data.line = mark.line + 1;
        add_leaf(std::move(copy), YAML::NullAnchor);
    }

    void OnSequenceStart(const Mark& mark, const std::string&, anchor_t anchor, YAML::EmitterStyle::value) override {
        open(Kind::list, mark, anchor);
    }
    void OnMapStart(const Mark& mark, const std::string&, anchor_t anchor, YAML::EmitterStyle::value) override {
        open(Kind::map, mark, anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

    Place at(int line) const { return {path_, line}; }
    bool wants_key() const { return !open_.empty() && open_.back().branch.data.kind == Kind::map && !open_.back().key; }

    Data begun(Kind kind, const Mark& mark) const {
        Data data{kind, mark.line + 1, 1};
        if (wants_key() && kind != Kind::scalar)
            throw Error(Cause::bad_input, "a key is not a name", "Write 'name: value'", at(data.line));
        if (open_.empty() || wants_key()) return data;
        const Open& parent = open_.back();
        std::tie(data.key, data.key_line) =
            parent.key.value_or(std::pair(parent.branch.data.key, parent.branch.data.line));
        // yaml-cpp marks an empty value at whatever follows it.
        if (kind == Kind::null) data.line = data.key_line;
        return data;
    }

    void count(const Branch& branch) {
        const int line = branch.data.line;
        if (open_.size() + branch.depth > deepest_nesting)
            throw Error(Cause::too_large, fmt::format("values nest over {} deep", deepest_nesting), use_less, at(line));
        values_ += wants_key() ? 0 : branch.values;
        text_ += branch.text + branch.data.key.size();
        if (values_ > most_values || text_ > most_text) throw too_many_values(at(line));
    }

    void add_leaf(Branch leaf, anchor_t anchor) {
        count(leaf);
        add(std::move(leaf), anchor);
    }

    void open(Kind kind, const Mark& mark, anchor_t anchor) {
        Branch branch{begun(kind, mark)};
        count(branch);
        open_.push_back({std::move(branch), anchor});
    }

    void close() {
        Open done = std::move(open_.back());
        open_.pop_back();
        auto& children = done.branch.data.children;
        std::erase_if(done.merged, [&](const auto& entry) { return !done.keys.insert(entry->key).second; });
        children.insert(children.begin(), done.merged.begin(), done.merged.end());
        add(std::move(done.branch), done.anchor);
    }

    void add(Branch branch, anchor_t anchor) {
        if (anchor != YAML::NullAnchor) anchors_.insert_or_assign(anchor, branch);
        if (wants_key()) return take_key(branch.data);
        auto data = std::make_shared<const Data>(std::move(branch.data));
        if (open_.empty()) return take_document(std::move(data));
        Open& parent = open_.back();
        parent.branch.values += branch.values;
        parent.branch.text += branch.text + data->key.size();
        parent.branch.depth = std::max(parent.branch.depth, branch.depth + 1);
        if (std::exchange(parent.key, std::nullopt) && data->key == "<<") return merge(data, parent);
        parent.branch.data.children.push_back(std::move(data));
    }

    void take_key(const Data& key) {
        if (!open_.back().keys.insert(key.text).second) {
            throw Error(Cause::bad_input, fmt::format("the key '{}' is repeated", key.text), "Keep one of them",
                        at(key.line));
        }
        open_.back().key = {key.text, key.line};
    }

    void take_document(std::shared_ptr<const Data> document) {
        if (document->kind == Kind::null) return;
        if (root) {
            throw Error(Cause::bad_input, "a second YAML document starts here", "Remove the '---' before it",
                        at(document->line));
        }
        root = std::move(document);
    }

    void merge(const std::shared_ptr<const Data>& value, Open& into) const {
        for (const auto& map : value->kind == Kind::list ? value->children : std::vector{value}) {
            if (map->kind != Kind::map)
                throw Error(Cause::bad_input, "'<<' merges only keys and values", "Write '<<: *name'", at(value->line));
            into.merged.insert(into.merged.end(), map->children.begin(), map->children.end());
        }
    }

    std::string path_;
    std::vector<Open> open_;
    std::unordered_map<anchor_t, Branch> anchors_;
    std::size_t values_ = 0;
    std::size_t text_ = 0;
    int document_start_ = -1;
};

Error explained(const YAML::Exception& error, std::string_view text, const std::string& path) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR)
        return {Cause::bad_input, "a quotation mark is never closed", "Close it", {path}};
    for (auto tab = text.find('\t'); tab != text.npos; tab = text.find('\t', tab + 1)) {
        const std::string_view before = text.substr(0, text.find_last_not_of(' ', tab - 1) + 1);
        if (!before.ends_with('\n')) continue;
        const int line = static_cast<int>(std::ranges::count(before, '\n')) + 1;
        if (line > error.mark.line + 1) break;
        return {Cause::bad_input, "this line is indented with a tab", "Indent with spaces", {path, line}};
    }
    return {Cause::bad_input, "this is not valid YAML: " + error.msg, check_syntax, {path, error.mark.line + 1}};
}

}  // namespace

std::shared_ptr<const Data> read_tree(const File& file) {
    if (file.bytes().size() > limits::yaml_bytes)
        throw Error(Cause::too_large, "a YAML file may have 8 MiB at most", "Use a table of points", {file.path()});
    // Within brackets, yaml-cpp can hold every token before it reports the first value.
    const auto begins_value = [](char letter) { return letter == ',' || letter == '[' || letter == '{'; };
    if (std::ranges::count_if(file.bytes(), begins_value) > std::int64_t{most_values})
        throw too_many_values({file.path()});
    std::istringstream text(with_last_comment(with_plain_spacing(file.bytes())));
    TreeBuilder builder(file.path());
    try {
        for (YAML::Parser parser(text); parser.HandleNextDocument(builder);) continue;
    } catch (const YAML::Exception& error) {
        throw explained(error, text.view(), file.path());
    }
    if (!builder.root) throw Error(Cause::bad_input, "the file is empty", "Start from an example", {file.path(), 1});
    return builder.root;
}

}  // namespace lightbench::yaml

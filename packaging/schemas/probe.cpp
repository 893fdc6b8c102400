#include "packaging/schemas/probe.hpp"

#include <algorithm>
#include <fstream>

#include "common/yaml_watch.hpp"

namespace lightbench::schemas {
namespace {

namespace fs = std::filesystem;
using Data = yaml::Node::Data;
using Pointer = Json::json_pointer;

/// How many levels are explored below a sample's own.
constexpr int deepest_probe = 3;

/// What was asked of one value.
struct Questions {
    bool checks_keys = false;
    bool reads_entries = false;
    std::set<std::string> allowed;
    std::set<std::string> sought;
    std::set<std::string> choices;
};

/// By each value's JSON pointer.
using Transcript = std::map<std::string, Questions>;

/// Listens to one parse of the file at `path`.
class Listener final : public yaml::Watcher {
public:
    explicit Listener(fs::path path) : path_(std::move(path)) { yaml::watcher = this; }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() override { yaml::watcher = nullptr; }

    Transcript transcript;

private:
    void parsed(const File& file, std::shared_ptr<const Data> root) override {
        if (file.path() == path_) locate(*roots_.emplace_back(std::move(root)), Pointer());
    }

    void locate(const Data& value, const Pointer& at) {
        pointers_[&value] = at.to_string();
        for (std::size_t index = 0; const auto& child : value.children)
            locate(*child, value.kind == Data::Kind::list ? at / index++ : at / child->key);
    }

    void asked(const Data& value, Question question, std::span<const std::string> words) override {
        const auto pointer = pointers_.find(&value);
        if (pointer == pointers_.end()) return;
        Questions& questions = transcript[pointer->second];
        questions.checks_keys = questions.checks_keys || question == Question::allowed_keys;
        questions.reads_entries = questions.reads_entries || question == Question::entries;
        std::set<std::string>& list = question == Question::allowed_keys ? questions.allowed
                                      : question == Question::key        ? questions.sought
                                                                         : questions.choices;
        list.insert(words.begin(), words.end());
    }

    fs::path path_;
    std::vector<std::shared_ptr<const Data>> roots_;
    std::map<const Data*, std::string> pointers_;
};

void learn(Outline& outline, const Json& value, const Pointer& at, Transcript& transcript) {
    const Questions& questions = transcript[at.to_string()];
    outline.checks_keys = outline.checks_keys || questions.checks_keys;
    outline.choices.insert(questions.choices.begin(), questions.choices.end());
    for (const std::string& key : questions.allowed) {
        if (is_users(key)) {
            outline.takes_names = true;
        } else {
            outline.keys.try_emplace(key);
        }
    }
    for (std::size_t index = 0; value.is_array() && index < value.size(); ++index)
        learn(only(outline.item), value[index], at / index, transcript);
    if (!value.is_object()) return;
    for (const auto& [key, inner] : value.items()) {
        if (outline.keys.contains(key)) {
            learn(outline.keys[key], inner, at / key, transcript);
            continue;
        }
        // Some maps hold either their own keys, or several named maps of those.
        if (is_users(key) && !questions.checks_keys && transcript[(at / key).to_string()].checks_keys)
            outline.takes_names = true;
        learn(only(outline.named), inner, at / key, transcript);
    }
}

class Prober {
public:
    Prober(Outline& outline, const Parser& parser, fs::path draft, Pointer start = Pointer())
        : outline_(outline), parser_(parser), draft_(std::move(draft)), start_(std::move(start)) {}

    Transcript parse(const Json& document) {
        // A new file is much quicker to write than one that is cut to nothing.
        fs::remove(draft_);
        std::ofstream(draft_) << document;
        Listener listener(draft_);
        try {
            parser_(draft_);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what was asked before a refusal counts all the same.
        }
        learn(outline_, document, Pointer(), listener.transcript);
        return std::move(listener.transcript);
    }

    void explore(const Json& document, const Pointer& at, Transcript& transcript, int depth) {
        const Json& value = document[at];
        for (std::size_t index = 0; value.is_array() && index < value.size(); ++index)
            explore(document, at / index, transcript, depth);
        if (!value.is_object() || depth > deepest_probe) return;
        for (const auto& [key, inner] : value.items()) explore(document, at / key, transcript, depth);

        const Questions& questions = transcript[at.to_string()];
        std::set<std::string> keys = questions.allowed;
        // Among a user's names, one that is sought is no more than a name with a use.
        if (questions.checks_keys || !questions.reads_entries)
            keys.insert(questions.sought.begin(), questions.sought.end());
        if (questions.reads_entries) keys.insert(std::string(users_mark) + "name");
        if (depth > 0 && !explored_.emplace(at.to_string(), keys).second) return;
        for (const std::string& key : keys) {
            // A key may need its neighbours, or exclude them.
            try_key(document, at, value, key, depth);
            if (!value.empty() && at != start_) try_key(document, at, Json::object(), key, depth);
        }
    }

private:
    void try_key(Json document, const Pointer& at, const Json& neighbours, const std::string& key, int depth) {
        document[at] = neighbours;
        for (const Json& value : {Json("word"), Json::object(), Json::array({Json::object()})}) {
            document[at / key] = value;
            Transcript transcript = parse(document);
            explore(document, at / key, transcript, depth + 1);
        }
    }

    Outline& outline_;
    const Parser& parser_;
    fs::path draft_;
    Pointer start_;
    std::set<std::pair<std::string, std::set<std::string>>> explored_;
};

Json json_of(const yaml::Node& node) {
    if (node.is_scalar()) return node.text();
    Json json = node.is_list() ? Json::array() : Json::object();
    if (node.is_list()) {
        for (const yaml::Node& item : node.items()) json.push_back(json_of(item));
    } else {
        for (const auto& [key, value] : node.entries()) json[key] = json_of(value);
    }
    return json;
}

}  // namespace

Json read_sample(const fs::path& path) { return json_of(yaml::Node::parse(File::read(path))); }

void listen(Outline& outline, const Json& sample, const Parser& parser, const fs::path& draft) {
    Prober(outline, parser, draft).parse(sample);
}

void probe(Outline& outline, const Json& sample, const Parser& parser, const fs::path& draft,
           const std::string& start) {
    Prober prober(outline, parser, draft, Pointer(start));
    Transcript transcript = prober.parse(sample);
    prober.explore(sample, Pointer(start), transcript, 0);
}

}  // namespace lightbench::schemas

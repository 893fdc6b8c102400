#include "daemon/hooks/hook.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace lightbench::daemon {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_hooks = 16;

std::vector<std::string> command_in(const yaml::Node& node) {
    std::vector<std::string> words;
    for (const yaml::Node& word : node.one_or_more()) words.push_back(word.text());
    if (words.empty() || words.front().empty()) node.fail("the command is empty", "Name a program");
    if (node.is_scalar() && words.front().find(' ') != std::string::npos)
        node.fail("no shell reads a hook's command", "Give its words as a list, such as [python3, notify.py]");
    return words;
}

Hook hook_in(const yaml::Node& entry) {
    static const std::vector<std::string> events{"ended", "failed", "waiting", "light"};
    entry.allow_keys({"command", "url", "url_file", "when", "timeout"});
    const fs::path folder = fs::path(entry.source().path()).parent_path();
    Hook hook{.when = events, .folder = folder, .timeout = entry.get("timeout", 30_s), .place = entry.place()};
    if (hook.timeout < 1_ms || hook.timeout > 3600_s)
        entry["timeout"].fail("a hook's timeout must be from 1 ms to 1 h", "Give a time such as 30 s");
    const auto command = entry.find("command");
    const auto url = entry.find("url");
    const auto url_file = entry.find("url_file");
    if (int{command.has_value()} + int{url.has_value()} + int{url_file.has_value()} != 1)
        entry.fail("a hook needs just one of 'command', 'url' and 'url_file'", "Give each its own entry");
    if (command) hook.command = command_in(*command);
    if (url_file) hook.url_file = folder / url_file->text();
    if (url) hook.url = url->text();
    if (url && !hook.url.starts_with("http://") && !hook.url.starts_with("https://"))
        url->fail("this is not a web address", "Begin it with https:// or http://");
    if (const auto when = entry.find("when")) {
        hook.when.clear();
        for (const yaml::Node& event : when->one_or_more()) hook.when.push_back(events[event.choice(events)]);
    }
    return hook;
}

bool can_run(const Hook& hook) {
    const std::string& program = hook.command.front();
    const auto is_in = [&](const std::string& folder) {
        return ::access((fs::path(hook.folder) / folder / program).c_str(), X_OK) == 0;
    };
    if (program.find('/') != std::string::npos) return is_in("");
    const char* path = std::getenv("PATH");
    return std::ranges::any_of(std::vector<std::string>(absl::StrSplit(path != nullptr ? path : "/usr/bin", ':')),
                               is_in);
}

}  // namespace

std::vector<Hook> read_hooks(const std::optional<yaml::Node>& list) {
    std::vector<Hook> hooks;
    if (!list || list->is_null()) return hooks;
    for (const yaml::Node& entry : list->one_or_more()) hooks.push_back(hook_in(entry));
    if (hooks.size() > most_hooks) list->fail("the bench has over 16 hooks", "Keep fewer", Cause::too_large);
    return hooks;
}

std::vector<std::string> warnings_about(const std::vector<Hook>& hooks) {
    std::vector<std::string> warnings;
    for (const Hook& hook : hooks) {
        const auto warn = [&](const std::string& why) {
            warnings.push_back(
                fmt::format("the hook at {}:{} will tell nobody, since {}", hook.place.file, hook.place.line, why));
        };
        if (!hook.command.empty() && !can_run(hook)) warn("there is no program '" + hook.command.front() + "'");
        if (!hook.url_file.empty() && ::access(hook.url_file.c_str(), R_OK) != 0)
            warn(hook.url_file + " cannot be read");
    }
    return warnings;
}

}  // namespace lightbench::daemon

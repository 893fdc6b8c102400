#include "daemon/hooks/addresses.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <map>

#include "common/encoding.hpp"

namespace lightbench::daemon {

std::string without_hook_addresses(std::string_view bench_file, const std::vector<Hook>& hooks) {
    std::map<std::string, std::string> replacements;
    const auto find_in = [&](const std::string& text) {
        // YAML may have folded or escaped these characters, but has the words between them as they are.
        for (const std::string& word : std::vector<std::string>(absl::StrSplit(text, absl::ByAnyChar(" \t\n\"'\\")))) {
            const std::size_t start = std::min(word.find("http://"), word.find("https://"));
            if (start != word.npos) replacements[word.substr(start)] = "https://withheld";
        }
    };
    for (const Hook& hook : hooks) {
        find_in(hook.url);
        for (const std::string& argument : hook.command) find_in(argument);
    }
    return replacements.empty() ? std::string(bench_file) : absl::StrReplaceAll(decoded_text(bench_file), replacements);
}

}  // namespace lightbench::daemon

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lightbench::formats {

/// What a file's name asks for after its colon: an array's name, and options. Each decoder takes those that it knows.
class Part {
public:
    explicit Part(std::string_view text);

    /// The array that was named, or else the only one of `arrays`.
    std::string take_array(const std::vector<std::string>& arrays);
    /// The position of the option's value among `words`.
    std::optional<std::size_t> take_word(const std::string& key, const std::vector<std::string>& words);
    std::optional<std::uint64_t> take_number(const std::string& key, std::uint64_t least, std::uint64_t most);
    bool has(const std::string& key) const { return options_.contains(key); }
    /// Refuses whatever no decoder has taken.
    void refuse_rest() const;

private:
    std::string array_;
    std::map<std::string, std::string> options_;
};

}  // namespace lightbench::formats

#pragma once

#include <filesystem>
#include <functional>

#include "packaging/schemas/outline.hpp"

namespace lightbench::schemas {

/// Reads the file as the product does. It may refuse it.
using Parser = std::function<void(const std::filesystem::path&)>;

Json read_sample(const std::filesystem::path& path);

/// Adds to `outline` what `parser` asks of `sample`, which is written to `draft` for it.
void listen(Outline& outline, const Json& sample, const Parser& parser, const std::filesystem::path& draft);

/// Listens, and then tries each key that the parser knows, from the JSON pointer `start` down, with a word, a map and a
/// list as its value. So it finds the keys below those too.
void probe(Outline& outline, const Json& sample, const Parser& parser, const std::filesystem::path& draft,
           const std::string& start = "");

}  // namespace lightbench::schemas

#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

namespace lightbench::schemas {

using Json = nlohmann::ordered_json;

/// In the samples, every name that a user would choose has this in it.
inline constexpr std::string_view users_mark = "my_";

inline bool is_users(const std::string& name) { return name.find(users_mark) != std::string::npos; }

/// All that the parsers were seen to accept at one place of a file.
struct Outline {
    bool checks_keys = false;
    bool takes_names = false;  ///< Besides `keys`, it takes keys that the user chooses.
    std::map<std::string, Outline> keys;
    std::vector<Outline> named;  ///< What stands under a user's key. One at most, as for `item`.
    std::vector<Outline> item;
    std::set<std::string> choices;
};

/// The one outline of `named` or `item`, which is made if need be.
Outline& only(std::vector<Outline>& outlines);

/// It restricts keys alone, and only where a parser was seen to. Choices are given as examples, for completion.
Json schema_of(const Outline& outline);

}  // namespace lightbench::schemas

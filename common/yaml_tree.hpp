#pragma once

#include "common/yaml.hpp"

// The tree behind yaml.hpp.
namespace lightbench::yaml {

struct Node::Data {
    enum class Kind { null, scalar, list, map };
    Kind kind = Kind::null;
    int line = 0;
    int key_line = 0;
    std::string key;  ///< The key that this value, or its list, stands under.
    std::string text;
    std::vector<std::shared_ptr<const Data>> children;

    std::string subject() const { return key.empty() ? "the file" : "'" + key + "'"; }
};

std::shared_ptr<const Node::Data> read_tree(const File& file);

}  // namespace lightbench::yaml

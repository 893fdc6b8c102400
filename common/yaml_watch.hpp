#pragma once

#include <span>

#include "common/yaml_tree.hpp"

namespace lightbench::yaml {

/// Is told what parsers ask of a file's values. The JSON Schemas are made from that.
class Watcher {
public:
    enum class Question {
        allowed_keys,  ///< The words are all the keys that the map may have.
        key,           ///< The word is a key that was looked for.
        entries,       ///< The map was read key by key.
        choice,        ///< The words are the values that it may have.
    };

    virtual ~Watcher() = default;
    virtual void parsed(const File& file, std::shared_ptr<const Node::Data> root) = 0;
    virtual void asked(const Node::Data& value, Question question, std::span<const std::string> words) = 0;
};

/// Null but in the program that makes the schemas, which parses one file at a time.
inline Watcher* watcher = nullptr;

}  // namespace lightbench::yaml

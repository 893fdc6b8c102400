#pragma once

#include <string>

#include "common/array_file.hpp"

// A whole array as the bytes of an NPY file.
namespace lightbench {

inline std::string encode_npy(const Image& image) {
    return encode_npy(image.values(), {std::size_t(image.rows()), std::size_t(image.columns())});
}

inline std::string encode_npy(const Field& field) {
    return npy_header({std::size_t(field.rows()), std::size_t(field.columns())}, "c8")
        .append(reinterpret_cast<const char*>(field.data()), field.values().size_bytes());
}

}  // namespace lightbench

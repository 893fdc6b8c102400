#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace lightbench {

struct Shape {
    int rows = 0;
    int columns = 0;

    std::size_t size() const { return static_cast<std::size_t>(rows) * static_cast<std::size_t>(columns); }
    bool operator==(const Shape&) const = default;
};

/// A dense array, indexed [row = y, column = x].
template <class T>
class Array2 {
public:
    Array2() = default;
    explicit Array2(Shape shape, T fill = {}) : shape_(shape), values_(shape.size(), fill) {}

    Shape shape() const { return shape_; }
    int rows() const { return shape_.rows; }
    int columns() const { return shape_.columns; }
    std::size_t size() const { return values_.size(); }
    bool empty() const { return values_.empty(); }

    T* data() { return values_.data(); }
    const T* data() const { return values_.data(); }
    std::span<T> values() { return values_; }
    std::span<const T> values() const { return values_; }
    T* row(int index) { return data() + static_cast<std::size_t>(index) * columns(); }
    const T* row(int index) const { return data() + static_cast<std::size_t>(index) * columns(); }
    T& operator()(int y, int x) { return row(y)[x]; }
    const T& operator()(int y, int x) const { return row(y)[x]; }

    bool operator==(const Array2&) const = default;

private:
    Shape shape_;
    std::vector<T> values_;
};

using Image = Array2<float>;
using Field = Array2<std::complex<float>>;
using RawImage = Array2<std::uint16_t>;

}  // namespace lightbench

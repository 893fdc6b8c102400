#pragma once

#include <Eigen/Core>

#include "common/array.hpp"

// An `Array2` as Eigen's arrays, with no copy.
namespace lightbench::daemon::slm {

template <class T>
using Grid = Eigen::Array<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Values>
auto view(Values&& values) {
    return Grid<std::remove_cvref_t<decltype(*values.data())>>::Map(values.data(), values.rows(), values.columns());
}

template <class Values>
auto flat(Values&& values) {
    return Eigen::ArrayX<std::remove_cvref_t<decltype(*values.data())>>::Map(values.data(), std::ssize(values));
}

}  // namespace lightbench::daemon::slm

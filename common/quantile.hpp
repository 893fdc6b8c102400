#pragma once

#include <algorithm>
#include <vector>

namespace lightbench {

/// The value that `share` of the values lie below, which is less than 1. There must be a value.
template <class T>
T quantile_of(std::vector<T> values, double share) {
    const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
    std::ranges::nth_element(values, place);
    return *place;
}

}  // namespace lightbench

#include "daemon/analysis/analysis.hpp"

#include <algorithm>

namespace lightbench::daemon {

store::Column column_for(std::string name, const std::vector<store::Column>& outputs) {
    const auto found = std::ranges::find(outputs, name.substr(0, name.find('@')), &store::Column::name);
    if (found == outputs.end()) throw Error(Cause::internal, "the result '" + name + "' was not declared");
    store::Column column = *found;
    column.name = std::move(name);
    return column;
}

}  // namespace lightbench::daemon

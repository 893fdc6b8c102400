#include "daemon/store/damage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace lightbench::store {

Damaged::Damaged(const std::string& subject, std::string defect, Extent extent, Place place, std::string remedy)
    : Error(Cause::storage, subject.empty() ? defect : subject + ": " + defect, std::move(remedy), std::move(place)),
      defect_(std::move(defect)),
      extent_(extent) {}

bool Faults::attempt(const std::function<void()>& read) {
    try {
        read();
        return true;
    } catch (const Damaged& damage) {
        add(damage.problem());
        return false;
    }
}

void Faults::add(const std::string& fault) {
    if (known_.insert(fault).second) list_.push_back(fault);
}

void Faults::report(const std::string& result, const std::string& listing) const {
    constexpr std::size_t most_shown = 10;
    if (list_.empty()) return;
    const auto shown = std::span(list_).first(std::min(list_.size(), most_shown));
    throw Error(Cause::storage,
                fmt::format("the store is damaged. All that is sound is in {}, and {} lists the rest:\n{}{}", result,
                            listing, fmt::join(shown, "\n"),
                            list_.size() > most_shown ? fmt::format("\nand {} more", list_.size() - most_shown) : ""));
}

}  // namespace lightbench::store

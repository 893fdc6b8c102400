#pragma once

#include <fstream>

#include "drivers/registry.hpp"

namespace lightbench::drivers {

/// A file for each motor that may have lost steps. Its controller goes on saying that it is homed, so only this tells
/// the next daemon. A fault of the disk is ignored, since it must not hide why the motor was halted.
class HomingNotes {
public:
    explicit HomingNotes(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// For the drivers that are made while the result lives.
    [[nodiscard]] static std::shared_ptr<HomingNotes> share(Context& context, const std::filesystem::path& folder) {
        auto notes = std::make_shared<HomingNotes>(folder);
        context.links[key] = notes;
        return notes;
    }
    /// Null where there is no data folder.
    static std::shared_ptr<HomingNotes> of(Context& context) {
        return std::static_pointer_cast<HomingNotes>(context.links[key].lock());
    }

    bool has(const std::string& motor) const {
        std::error_code ignored;
        return std::filesystem::exists(folder_ / motor, ignored);
    }
    void add(const std::string& motor) const {
        std::error_code ignored;
        std::filesystem::create_directory(folder_, ignored);
        const std::ofstream empty(folder_ / motor);
    }
    void remove(const std::string& motor) const {
        std::error_code ignored;
        std::filesystem::remove(folder_ / motor, ignored);
    }

private:
    static constexpr const char* key = "homing notes";

    std::filesystem::path folder_;
};

}  // namespace lightbench::drivers

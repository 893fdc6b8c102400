#pragma once

#include <tiffio.h>

#include <array>
#include <cstdio>
#include <memory>
#include <vector>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {

/// A TIFF file in memory, whose errors become ours.
class Tiff {
public:
    explicit Tiff(std::string_view bytes) : bytes_(bytes) {
        const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
        TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 31);
        TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
        TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, &warning_);
        handle_.reset(TIFFClientOpenExt(
            "TIFF", "r", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
            [](thandle_t) { return 0; },
            [](thandle_t self) -> toff_t { return static_cast<Tiff*>(self)->bytes_.size(); }, nullptr, nullptr,
            options.get()));
        require(handle_ != nullptr);
    }

    TIFF* get() const { return handle_.get(); }

    template <class T>
    T tag(std::uint32_t name, T otherwise = 0) const {
        TIFFGetFieldDefaulted(get(), name, &otherwise);
        return otherwise;
    }

    /// The numbers of a tag that holds a list. Empty if the page lacks it.
    std::vector<double> numbers(std::uint32_t name) const;

    void require(bool sound) const {
        if (!sound) throw damaged(error_.empty() ? "it ends early" : error_);
    }

    bool next_page() {
        if (TIFFLastDirectory(get()) != 0) return false;
        require(TIFFReadDirectory(get()) == 1);
        return true;
    }

private:
    static int keep_message(TIFF*, void* target, const char*, const char* format, va_list arguments) {
        std::array<char, 200> text{};
        std::vsnprintf(text.data(), text.size(), format, arguments);
        *static_cast<std::string*>(target) = text.data();
        return 1;
    }

    static tmsize_t read(thandle_t handle, void* target, tmsize_t size) {
        auto& self = *static_cast<Tiff*>(handle);
        if (self.position_ > self.bytes_.size()) return 0;
        const std::size_t count = self.bytes_.copy(static_cast<char*>(target), size, self.position_);
        self.position_ += count;
        return static_cast<tmsize_t>(count);
    }

    static toff_t seek(thandle_t handle, toff_t offset, int origin) {
        auto& self = *static_cast<Tiff*>(handle);
        return self.position_ = offset + (origin == SEEK_SET   ? 0
                                          : origin == SEEK_CUR ? self.position_
                                                               : self.bytes_.size());
    }

    std::string_view bytes_;
    toff_t position_ = 0;
    std::string error_;
    std::string warning_;
    std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

bool is_preview(const Tiff& tiff);
/// The values of the current page as they are stored, and their full scale.
Image read_stored(const Tiff& tiff, double& full_scale);

/// None unless the current page names its colour tile.
std::optional<Mosaic> mosaic_of(const Tiff& tiff);
Decoded decode_dng(const Tiff& tiff);

}  // namespace lightbench::formats

#include "common/encoding.hpp"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "common/error.hpp"

namespace lightbench {
namespace {

/// ICU tells an encoding by counting words and special letters, and a table of numbers has too few of either. So it is
/// shown the lines on which encodings differ, with two common words, four times over.
std::string sample_of(std::string_view bytes) {
    constexpr std::size_t enough = 1000;
    constexpr std::size_t longest_line = 1 << 20;
    std::string lines;
    while (!bytes.empty() && lines.size() < enough) {
        const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), longest_line) + 1);
        if (std::ranges::any_of(line, [](unsigned char byte) { return byte > 127; })) lines += line;
        bytes.remove_prefix(line.size());
    }
    lines += " in the ";
    return lines + lines + lines + lines;
}

}  // namespace

std::string decoded_text(std::string_view bytes) {
    const std::string sample = sample_of(bytes);
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
    ucsdet_setText(detector.getAlias(), sample.data(), static_cast<std::int32_t>(sample.size()), &status);
    const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
    const icu::LocalUConverterPointer converter(ucnv_open(ucsdet_getName(match, &status), &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    const icu::UnicodeString text(bytes.data(), static_cast<std::int32_t>(bytes.size()), converter.getAlias(), status);
    if (U_FAILURE(status) != 0 || text.indexOf(u'\0') >= 0)
        throw Error(Cause::bad_input, "this is not text in one encoding that can be told", "Save it as 'CSV UTF-8'");
    std::string result;
    return text.tempSubString(text.startsWith(u"\uFEFF", 1) != 0 ? 1 : 0).toUTF8String(result);
}

}  // namespace lightbench

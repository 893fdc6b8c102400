#include "common/encoding.hpp"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <span>

#include "common/error.hpp"

namespace lightbench {
namespace {

constexpr std::size_t sample_bytes = 1 << 16;

/// The likeliest of the encodings that ICU finds possible. Empty if it has evidence for none.
std::string encoding_of(std::string_view sample) {
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
    ucsdet_setText(detector.getAlias(), sample.data(), static_cast<std::int32_t>(sample.size()), &status);
    std::int32_t count = 0;
    const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
    std::pair<int, std::string> best;
    for (const UCharsetMatch* match : std::span(matches, count)) {
        const std::string name = ucsdet_getName(match, &status);
        // ICU gives Latin-1 up to 98 for English words, and valid UTF-8 with one µ only 80. Its 10 means no evidence.
        const int confidence = name == "UTF-8" ? 99 : ucsdet_getConfidence(match, &status);
        if (confidence > best.first && confidence != 10) best = {confidence, name};
    }
    // ICU gives this name to Windows text that has no curly quotes or dashes, though the two differ at µ.
    return best.second == "ISO-8859-2" ? "windows-1250" : best.second;
}

}  // namespace

std::string decoded_text(std::string_view bytes) {
    const std::string encoding = encoding_of(bytes.substr(0, sample_bytes));
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
    const icu::UnicodeString text(bytes.data(), static_cast<std::int32_t>(bytes.size()), converter.getAlias(), status);
    if (encoding.empty() || U_FAILURE(status) != 0 || text.indexOf(u'\0') >= 0)
        throw Error(Cause::bad_input, "this is not text in one encoding that can be told", "Save it as 'CSV UTF-8'");
    std::string result;
    return text.tempSubString(text.startsWith(u"\uFEFF", 1) != 0 ? 1 : 0).toUTF8String(result);
}

}  // namespace lightbench

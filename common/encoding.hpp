#pragma once

#include <string>
#include <string_view>

namespace lightbench {

/// The text of a file, as UTF-8. ICU tells its encoding. Refuses bytes that are not text in that encoding.
std::string decoded_text(std::string_view bytes);

}  // namespace lightbench

#pragma once

#include "daemon/report/findings.hpp"

namespace lightbench::daemon::report {

/// Accuracy, confusion matrix, margins, and each class's energy beside the twin's.
void report_classified(const RunData& data, Findings& findings);

bool has_classified(const RunData& data);
/// In the order of their labels. A run over several tasks keeps each one's with its points.
std::vector<std::string> classes_at(const RunData& data, std::size_t row);
/// Input, capture and twin for some of the classified points.
Html sample_gallery(store::Reader& reader, const RunData& data, const std::vector<std::size_t>& rows,
                    const std::vector<std::string>& classes);

}  // namespace lightbench::daemon::report

#pragma once

#include "daemon/exchange/reprocess.hpp"
#include "daemon/report/findings.hpp"

// The imager: it compares each capture with its object and with the twin.
namespace lightbench::daemon {

bool reprocess_compared(exchange::Reprocessing& reprocessing);

namespace report {

void report_compared(const RunData& data, Findings& findings);
/// Object, capture, twin and difference, with the two directions side by side.
Html comparison_gallery(store::Reader& reader, const RunData& data);

}  // namespace report
}  // namespace lightbench::daemon

// `net: {less_dark: meter.power}`: a reading or a spectrum less its dark, for use in formulas.
#include "daemon/analysis/signal.hpp"

namespace lightbench::daemon {
namespace {

class LessDark final : public Analysis {
public:
    LessDark(const std::string& name, const yaml::Node& spec, const RunLayout& layout)
        : signal_(spec["less_dark"], layout),
          output_(result_column(name, signal_.is_counts() ? Dimension::counts : signal_.column().dimension)) {
        output_.axis = signal_.column().axis;
        if (!layout.has_darks) spec.fail(name + " needs dark points", "Add 'dark: {every: ...}' to the plan");
        if (!signal_.needs_dark())
            spec.fail(signal_.column().name + " has no dark to subtract", "Name a detector's own reading");
    }

    std::vector<std::string> inputs() const override { return {signal_.column().name}; }
    std::vector<store::Column> outputs() const override { return {output_}; }
    bool is_sequential() const override { return true; }
    void recall(store::Reader& reader, store::RunId run) override { signal_.recall_darks(reader, run); }

    void compute(Observation& observation) override {
        if (observation.kind == PointKind::dark) return signal_.remember_dark(observation);
        try {
            std::vector<double> values = signal_.less_dark(signal_.read(observation));
            if (!output_.axis) return observation.put(output_, values[0]);
            observation.put(output_, std::make_shared<const std::vector<double>>(std::move(values)));
        } catch (const Error& error) {
            if (observation.kind == PointKind::measure) observation.add_fault(error.about("no " + output_.name).what());
        }
    }

private:
    Signal signal_;
    store::Column output_;
};

}  // namespace

std::shared_ptr<Analysis> make_less_dark(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    return std::make_shared<LessDark>(name, spec.allow_keys({"less_dark"}), layout);
}

}  // namespace lightbench::daemon

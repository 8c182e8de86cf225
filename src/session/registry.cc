#include "session/registry.h"

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "features/advisor.h"
#include "features/info/info.h"
#include "features/input/input.h"
#include "features/inventory.h"
#include "features/kernels/kernels.h"
#include "features/layout/layout.h"
#include "features/memory/memory.h"
#include "features/ops/ops.h"
#include "features/placement/placement.h"
#include "features/report/report.h"
#include "features/roofline/roofline.h"
#include "features/shapes/shapes.h"
#include "features/steps/steps.h"
#include "features/whatif/whatif.h"

namespace opscope {
namespace {

Analysis with_advice(Analysis analysis) {
  std::vector<const Advisor*> asked;
  for (const Advisor& advisor : advisors()) {
    if (analysis.name == "report" || std::ranges::count(advisor.commands, analysis.name) > 0) {
      asked.push_back(&advisor);
    }
  }
  analysis.needs = [asked, own = std::move(analysis.needs)](const Options& options) {
    Needs all = own(options);
    all.push_back(fact_type<Inventory>());
    for (const Advisor* advisor : asked) std::ranges::copy(advisor->needs, std::back_inserter(all));
    return all;
  };
  analysis.present = [asked, name = analysis.name,
                      own = std::move(analysis.present)](const Context& context) {
    Result result = own(context);
    for (const Advisor* advisor : asked) {
      for (Finding& finding : advisor->advise(context)) {
        if (finding.command == name) finding.command.clear();
        result.findings.push_back(std::move(finding));
      }
    }
    rank_findings(result.findings);
    const auto lists_findings = [](const Block& block) {
      return std::holds_alternative<FindingList>(block);
    };
    if (std::ranges::none_of(result.layout, lists_findings)) {
      result.layout.emplace_back(FindingList{});
    }
    return result;
  };
  return analysis;
}

}  // namespace

const std::vector<Analysis>& analyses() {
  static const std::vector<Analysis> kAnalyses{
      with_advice(report_analysis()),     //
      with_advice(info_analysis()),       //
      with_advice(ops_analysis()),        //
      with_advice(kernels_analysis()),    //
      with_advice(steps_analysis()),      //
      with_advice(input_analysis()),      //
      with_advice(whatif_analysis()),     //
      with_advice(roofline_analysis()),   //
      with_advice(memory_analysis()),     //
      with_advice(placement_analysis()),  //
      with_advice(shapes_analysis()),     //
      with_advice(layout_analysis()),     //
  };
  return kAnalyses;
}

const Analysis* find_analysis(std::string_view name) {
  const auto found = std::ranges::find(analyses(), name, &Analysis::name);
  return found == analyses().end() ? nullptr : &*found;
}

Request make_request(const Analysis& analysis, const Options& given) {
  Request request;
  for (const OptionSpec& spec : filter_specs()) {
    if (const auto value = given.find(spec.name); value != given.end()) {
      request.filter.set(spec.name, value->second);
    }
  }
  for (const OptionSpec& spec : analysis.options) {
    const auto found = given.find(spec.name);
    const std::string& value = found == given.end() ? spec.fallback : found->second;
    if (!spec.choices.empty() && std::ranges::count(spec.choices, value) == 0) {
      throw Error("--{} takes one of {}, not \"{}\".", spec.name, join(spec.choices, ", "), value);
    }
    request.options[spec.name] = value;
  }
  return request;
}

}  // namespace opscope

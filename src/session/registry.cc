#include "session/registry.h"

#include <algorithm>

#include "base/error.h"
#include "features/collectives/collectives.h"
#include "features/info/info.h"
#include "features/input/input.h"
#include "features/inventory.h"
#include "features/kernels/kernels.h"
#include "features/layout/layout.h"
#include "features/memory/memory.h"
#include "features/model/model.h"
#include "features/ops/ops.h"
#include "features/placement/placement.h"
#include "features/report/report.h"
#include "features/roofline/roofline.h"
#include "features/shapes/shapes.h"
#include "features/steps/steps.h"
#include "features/whatif/whatif.h"

namespace opscope {
namespace {

std::vector<Analysis> declared_analyses() {
  return {
      report_analysis(),       //
      info_analysis(),         //
      model_analysis(),        //
      ops_analysis(),          //
      kernels_analysis(),      //
      steps_analysis(),        //
      input_analysis(),        //
      collectives_analysis(),  //
      whatif_analysis(),       //
      roofline_analysis(),     //
      memory_analysis(),       //
      placement_analysis(),    //
      shapes_analysis(),       //
      layout_analysis(),       //
  };
}

Analysis with_advice(Analysis analysis, const std::vector<Analysis>& all) {
  std::vector<Advisor> asked;
  for (const Analysis& owner : all) {
    std::ranges::copy_if(owner.advisors, std::back_inserter(asked), [&](const Advisor& advisor) {
      return analysis.name == owner.name || analysis.name == "report" ||
             std::ranges::count(advisor.also_in, analysis.name) > 0;
    });
  }
  analysis.needs = [asked, own = std::move(analysis.needs)](const Options& options) {
    Needs types = own(options);
    types.push_back(fact_type<Inventory>());
    for (const Advisor& advisor : asked)
      std::ranges::copy(advisor.needs, std::back_inserter(types));
    return types;
  };
  analysis.present = [asked, name = analysis.name, conclude = analysis.conclude,
                      own = std::move(analysis.present)](const Context& context) {
    Result result = own(context);
    for (const Advisor& advisor : asked) {
      for (Finding& finding : advisor.advise(context)) {
        if (finding.command == name) finding.command.clear();
        result.findings.push_back(std::move(finding));
      }
    }
    rank_findings(result.findings);
    if (conclude != nullptr) conclude(context, result);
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
  static const std::vector<Analysis> kAnalyses = [] {
    const std::vector<Analysis> declared = declared_analyses();
    std::vector<Analysis> all = declared;
    for (Analysis& analysis : all) analysis = with_advice(std::move(analysis), declared);
    return all;
  }();
  return kAnalyses;
}

const Analysis* find_analysis(std::string_view name) {
  const auto found = std::ranges::find(analyses(), name, &Analysis::name);
  return found == analyses().end() ? nullptr : &*found;
}

Request make_request(const Analysis& analysis, const Options& given) {
  return {Filter::of(given), checked_options(analysis.options, given)};
}

const RowLink* link_of_table(std::string_view table, std::string_view by) {
  for (const Analysis& analysis : analyses()) {
    for (const RowLink& link : analysis.links) {
      if (std::ranges::count(link.tables, table) > 0 &&
          (by.empty() || link.by.empty() || link.by == by))
        return &link;
    }
  }
  return nullptr;
}

const RowLink& link_named(std::string_view name) {
  for (const Analysis& analysis : analyses()) {
    const auto found = std::ranges::find(analysis.links, name, &RowLink::name);
    if (found != analysis.links.end()) return *found;
  }
  throw Error("no table has rows of {}.", name);
}

}  // namespace opscope

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/text.h"
#include "graph/gpus.h"
#include "graph/layout_ops.h"
#include "session/layout_query.h"
#include "support/test_files.h"
#include "support/test_graph.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// Every image is 4 x 16 x 16 x 8. `middle` leads from "a" to "middle".
constexpr std::int64_t kImageBytes = std::int64_t{4} * 16 * 16 * 8 * 4;
std::string two_convs(const std::string& middle, std::string_view type = "DT_FLOAT",
                      int batch = 4) {
  return placeholder_text("x", {batch, 16, 16, 8}, type) +
         placeholder_text("filter", {3, 3, 8, 8}, type) + conv_text("a", "x") + middle +
         conv_text("b", "middle") + node_text("y", "Identity", {"b"});
}

std::string unary_middle(std::string_view op, std::string_view rest = "") {
  return node_text("middle", op, {"a"}, rest);
}

Result predict_for(const std::string& content, const Options& given = {{"gpu", "6.0"}}) {
  const TestFolder folder;
  return answer_layout(folder.write("model", content), given);
}

std::string refusal_to_predict(const std::string& content, const Options& given = {}) {
  try {
    predict_for(content, given);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::vector<std::string> transposes_from(const Result& result, const char* source) {
  const Table& table = result.table("transposes");
  std::vector<std::string> names;
  for (size_t row = 0; row < table.rows.size(); ++row) {
    if (table.at(row, "source") == Cell(source)) names.push_back(*table.at(row, "op").text());
  }
  return names;
}

TEST(LayoutPrediction, AnUnbrokenRegionHasTwoTransposesAndNoFinding) {
  const Result result = predict_for(two_convs(unary_middle("Relu")));

  EXPECT_THAT(transposes_from(result, "optimizer"),
              UnorderedElementsAre("a-0-TransposeNHWCToNCHW-LayoutOptimizer",
                                   "b-0-0-TransposeNCHWToNHWC-LayoutOptimizer"));
  EXPECT_EQ(result.table("transposes").at(0, "bytes"), Cell(kImageBytes));
  EXPECT_EQ(cell_where(result.table("regions"), "region", 1, "ops"), Cell(3));
  EXPECT_EQ(cell_where(result.table("regions"), "region", 1, "ended_by"), Cell("y"));
  EXPECT_THAT(result.findings, IsEmpty());
}

TEST(LayoutPrediction, ABreakCostsTheTwoTransposesAroundIt) {
  const Result result = predict_for(two_convs(unary_middle("LRN")));

  ASSERT_EQ(result.findings.size(), 1U);
  const Finding& finding = result.findings[0];
  EXPECT_EQ(finding.id, "layout-break");
  EXPECT_EQ(finding.subject, "middle");
  EXPECT_EQ(finding.cost_bytes, 2 * kImageBytes);
  EXPECT_TRUE(finding.estimated);
  EXPECT_EQ(cell_where(result.table("breaks"), "op", "middle", "next_region"), Cell(2));
  const Table& crossings = result.table("crossings");
  const Cell entry("b-0-TransposeNHWCToNCHW-LayoutOptimizer");
  EXPECT_EQ(cell_where(crossings, "transpose", entry, "op"), Cell("middle"));
  EXPECT_EQ(cell_where(crossings, "transpose", entry, "region"), Cell(2));
}

TEST(LayoutPrediction, AReshapeThatDoesNothingCostsNothing) {
  const auto reshaping_to = [](std::string_view sizes) {
    const std::string value = fmt::format(
        "attr {{ key: 'value' value {{ tensor {{ dtype: DT_INT32 "
        "tensor_shape {{ dim {{ size: 4 }} }} int_val: [{}] }} }} }}",
        sizes);
    return predict_for(two_convs(node_text("sizes", "Const", {}, value) +
                                 node_text("middle", "Reshape", {"a", "sizes"})));
  };

  EXPECT_THAT(reshaping_to("4, 16, 16, 8").findings, IsEmpty());
  EXPECT_EQ(reshaping_to("4, 8, 32, 8").findings.at(0).id, "layout-break");
}

TEST(LayoutPrediction, AnInputWithADefaultIsNoConstant) {
  const auto entry_after = [](std::string_view op) {
    const std::string image =
        node_text("image", "Const", {},
                  "attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape { "
                  "dim { size: 4 } dim { size: 16 } dim { size: 16 } dim { size: 8 } } } } }");
    const Result result = predict_for(image + node_text("x", op, {"image"}) +
                                      placeholder_text("filter", {3, 3, 8, 8}) +
                                      conv_text("a", "x") + node_text("y", "Identity", {"a"}));
    return cell_where(result.table("transposes"), "op", "a-0-TransposeNHWCToNCHW-LayoutOptimizer",
                      "free_because");
  };

  EXPECT_EQ(entry_after("Identity"), Cell("constant"));
  EXPECT_EQ(entry_after("PlaceholderWithDefault"), Cell());
}

TEST(LayoutPrediction, AnOpOnTheCpuBreaksForThatReason) {
  const Result result = predict_for(two_convs(unary_middle("Relu", "device: '/device:CPU:0'")));

  EXPECT_THAT(result.findings.at(0).fix, HasSubstr("tf.device"));
}

TEST(LayoutPrediction, HalfPrecisionStaysChannelsLastFromVoltaOn) {
  const std::string model = two_convs(unary_middle("LRN"), "DT_HALF");

  EXPECT_THAT(predict_for(model, {{"gpu", "V100"}}).table("transposes").rows, IsEmpty());
  EXPECT_EQ(predict_for(model, {{"gpu", "P100"}}).table("transposes").rows.size(), 4U);
}

TEST(LayoutPrediction, AScalarBranchOfASelectFailsThePass) {
  const auto with_branch = [](std::string_view branch) {
    return predict_for(two_convs(placeholder_text("zero", {}) +
                                 node_text("keep", "Greater", {"a", "zero"}) +
                                 node_text("middle", "SelectV2", {"keep", "a", branch})));
  };
  const Result result = with_branch("zero");

  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.findings[0].id, "layout-fails");
  EXPECT_THAT(result.findings[0].evidence.at(0).text,
              HasSubstr("Size of values 0 does not match size of permutation 4 @ fanin shape "
                        "inmiddle-2-TransposeNHWCToNCHW-LayoutOptimizer"));
  // Both convolutions then convert their own input and output.
  EXPECT_EQ(result.findings[0].cost_bytes, 4 * kImageBytes);
  EXPECT_THAT(transposes_from(result, "optimizer"), IsEmpty());
  EXPECT_THAT(with_branch("a").findings, IsEmpty());
}

TEST(LayoutPrediction, ManyTransposesOfImagesAreAFindingButThoseOfVectorsAreFree) {
  const auto with_operands = [](std::initializer_list<int> sizes) {
    std::string middle;
    for (const auto& [name, input] : {std::pair{"p", "a"}, {"q", "p"}, {"middle", "q"}}) {
      const std::string operand = fmt::format("{}_operand", name);
      middle += placeholder_text(operand, sizes) + node_text(name, "Mul", {input, operand});
    }
    return predict_for(two_convs(middle));
  };
  const Result images = with_operands({4, 16, 16, 8});
  const Result vectors = with_operands({1, 1, 1, 8});

  EXPECT_EQ(images.findings.at(0).id, "layout-transposes");
  EXPECT_EQ(images.findings.at(0).cost_bytes, 5 * kImageBytes);
  EXPECT_EQ(vectors.table("transposes").at(4, "free_because"), Cell("size_one"));
  EXPECT_THAT(vectors.findings, IsEmpty());
}

TEST(LayoutPrediction, AFedOperandHasNoRankForTheOptimizer) {
  const std::string model =
      two_convs(placeholder_text("scale", {8}) + node_text("middle", "Mul", {"a", "scale"}));

  EXPECT_THAT(predict_for(model).findings, IsEmpty());
  EXPECT_EQ(
      predict_for(replace_all(model, "_user_specified_name", "_other")).findings.at(0).subject,
      "middle");
}

TEST(LayoutPrediction, TheGradientOfABroadcastThatDoesNothingIsFoldedAway) {
  const std::string model = two_convs(
      node_text("shape", "Shape", {"a"}) +
          node_text("axes", "BroadcastGradientArgs", {"shape", "shape"}) +
          node_text("sum", "Sum", {"a", "axes"}) + node_text("middle", "Reshape", {"sum", "shape"}),
      "DT_FLOAT", -1);

  EXPECT_THAT(predict_for(model).findings, IsEmpty());
  EXPECT_EQ(predict_for(model, {{"fold", "no"}}).findings.at(0).subject, "sum");
}

TEST(LayoutPrediction, AnOpenBatchIsOneUnlessGiven) {
  const std::string model = two_convs(unary_middle("Relu"), "DT_FLOAT", -1);
  const auto bytes_with = [&](const Options& given) {
    return predict_for(model, given).table("transposes").at(0, "bytes");
  };

  EXPECT_EQ(bytes_with({}), Cell(kImageBytes / 4));
  EXPECT_EQ(count_of_warning(predict_for(model).warnings, "batch-assumed"), 1);
  EXPECT_EQ(bytes_with({{"batch", "8"}}), Cell(kImageBytes * 2));
  EXPECT_EQ(bytes_with({{"inputs", "x=4x32x32x8"}}), Cell(kImageBytes * 4));
}

std::string library_calling(std::string_view op) {
  return fmt::format(
      "library {{ function {{ signature {{ name: 'f' input_arg {{ name: 'in' }} "
      "output_arg {{ name: 'out' }} }} node_def {{ name: 'inner' op: '{}' input: 'in' }} "
      "ret {{ key: 'out' value: 'inner:output:0' }} }} }}",
      op);
}

TEST(LayoutPrediction, CallsAreInlinedUnderTheCallersName) {
  const std::string model =
      two_convs(unary_middle("PartitionedCall", "attr { key: 'f' value { func { name: 'f' } } }"));

  EXPECT_THAT(predict_for(model + library_calling("Relu")).findings, IsEmpty());
  EXPECT_EQ(predict_for(model + library_calling("LRN")).findings.at(0).subject, "middle/inner");
  EXPECT_THAT(refusal_to_predict(model + library_calling("f")), HasSubstr("calls itself"));
  EXPECT_THAT(refusal_to_predict(model), HasSubstr("calls \"f\", which is not in it"));
}

TEST(LayoutPrediction, RefusesWhatItCannotTrust) {
  const std::string model = two_convs(unary_middle("Relu"));

  EXPECT_THAT(refusal_to_predict(two_convs("")), HasSubstr("b reads \"middle\""));
  EXPECT_THAT(refusal_to_predict(two_convs(node_text("middle", "Relu", {"b"}))),
              HasSubstr("cycle"));
  EXPECT_THAT(refusal_to_predict(model.substr(0, model.size() - 5)), HasSubstr("line 6"));
  EXPECT_THAT(refusal_to_predict(model, {{"fetch", "z"}}), HasSubstr("no node \"z\""));
  EXPECT_THAT(refusal_to_predict(model, {{"inputs", "z=1"}}), HasSubstr("x, filter"));
  EXPECT_THAT(refusal_to_predict(model, {{"gpu", "75"}}), HasSubstr("compute capability"));
}

TEST(LayoutPrediction, SurvivesAnyOpWithTheWrongInputs) {
  for (const std::string_view op : split(
           "Concat ConcatV2 Split SplitV StridedSlice Slice Pad Tile Fill Range GatherV2 Pack "
           "Unpack "
           "Einsum Merge Switch ShapeN IdentityN Select Sum Squeeze Transpose MaxPoolGradV2 AddV2 "
           "Conv2DBackpropInput BatchToSpaceND DynamicStitch OneHot Reshape ExpandDims Const",
           " ")) {
    for (const Words inputs : {Words{}, Words{"a"}, Words{"a:7", "a", "filter"}}) {
      EXPECT_EQ(refusal_to_predict(two_convs(node_text("middle", op, inputs))), "") << op;
    }
  }
}

TEST(LayoutNames, AreReadFromTheRightInEveryVersion) {
  const auto input = graph::parse_added_transpose("a-b/c-0-TransposeNDHWCToNCDHW-LayoutOptimizer");
  const auto output = graph::parse_added_transpose("LayoutOptimizerTransposeNCHWToNHWC-pool-0-1");

  EXPECT_EQ(std::tuple(input->node, input->rank, input->is_before_node),
            std::tuple("a-b/c", 5, true));
  EXPECT_EQ(std::tuple(output->node, output->into),
            std::tuple("pool", graph::Layout::kChannelsLast));
  EXPECT_FALSE(graph::parse_added_transpose("a-0-PermConstNHWCToNCHW-LayoutOptimizer"));
}

TEST(TargetGpu, IsNamedAsDriversAndCompilersDo) {
  EXPECT_EQ(graph::parse_gpu("NVIDIA A100-SXM4-40GB").capability, 80);
  EXPECT_EQ(graph::parse_gpu("a10").capability, 86);
  EXPECT_EQ(graph::parse_gpu("GeForce RTX3090").capability, 86);
  EXPECT_EQ(graph::parse_gpu("sm_75").name, "T4");
}

}  // namespace
}  // namespace opscope

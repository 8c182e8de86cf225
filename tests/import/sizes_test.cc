#include "import/sizes/sizes.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "support/test_files.h"

namespace opscope {
namespace {

using Counted = decltype(SizeFile::counts);

std::string size_refusal(std::string_view text, std::string_view columns = {}) {
  try {
    parse_size_file(text, columns);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(SizeFiles, OneDimensionReadsTheSameHoweverItWasSaved) {
  for (const std::string_view text : {
           "7\n1024\n7\n",
           "7\r\n\r\n  1024 \r\n7",
           "7\r1024\r7\r",
           "# lengths, in tokens\n7\n1024\n7\n",
           "length\n7\n1,024\n7\n",
           "7\n1 024\n7\n",
           "7.0\n1024.0\n7.0\n",
           "7.000e+00\n1.024e+03\n7.000e+00\n",
           "[7, 1024, 7]",
           "[\n 7,\n 1024,\n 7\n]\n",
           "7,1024,7\n",
           ",0\n0,7\n1,1024\n2,7\n",
           "0\t7\n1\t1024\n2\t7\n",
           "id,text,seq_len\n9,\"a, \"\"b\"\"\nc\",7\n4,d,\"1,024\"\n5,e,7\n",
           "sep=;\nfile;Length\na.wav;7,0\nb.wav;1024,0\nc.wav;7,0\n",
           "Exported;2024\n;\nfile;length\na;7\nb;1024\nc;7\nTotal;1038\n",
           "length,count\n7,2\n1024,1\n",
           "length\nNaN\n7\n1024\n7\n",
       }) {
    const SizeFile file = parse_size_file(text);
    EXPECT_EQ(file.counts, (Counted{{{7, 1}, 2}, {{1024, 1}, 1}})) << text;
    EXPECT_EQ(file.dimensions, 1) << text;
  }
}

TEST(SizeFiles, TwoDimensionsComeHeightFirst) {
  for (const std::string_view text : {
           "480,640\n600,800\n480,640\n",
           "480 640\n600   800\n480 640\n",
           "width;height\npx;px\n640;480\n800;600\n640;480\n",
           "480x640\n600 × 800\n480x640\n",
           "[(480, 640), (600, 800), (480, 640)]",
           "(480, 640, 3)\n(600, 800, 3)\n(480, 640, 3)\n",
           "name,shape,label\na,\"(480, 640)\",3\nb,\"(600, 800)\",9\nc,\"(480, 640)\",1\n",
           "file,size,Width (px),Height (px)\na,9,640,480\nb,8,800,600\nc,5,640,480\n",
       }) {
    EXPECT_EQ(parse_size_file(text).counts, (Counted{{{480, 640}, 2}, {{600, 800}, 1}})) << text;
  }
}

TEST(SizeFiles, ColumnsPickAmongSeveral) {
  const std::string_view text = "a,b,c\n5,6,7\n8,9,10\n";

  EXPECT_THAT(size_refusal(text), testing::HasSubstr("a, b, c. Pick one or two with --columns"));
  EXPECT_EQ(parse_size_file(text, "C,1").counts, (Counted{{{7, 5}, 1}, {{10, 8}, 1}}));
  EXPECT_THAT(size_refusal(text, "d"), testing::HasSubstr("no column \"d\""));
}

TEST(SizeFiles, MissingSizesAreCountedInAWarning) {
  const SizeFile file = parse_size_file("file,length\na,7\nb,\nc,NaN\nd,0\n");

  EXPECT_EQ(file.counts, (Counted{{{7, 1}, 1}}));
  EXPECT_EQ(count_of_warning(file.warnings, "size-missing"), 3);
}

TEST(SizeFiles, WhatIsNoSizeIsRefusedByItsLine) {
  for (const std::string cell : {"-3", "1.024", "2.000", "seven", "1e99"}) {
    EXPECT_THAT(size_refusal("7\n\n8\n" + cell + "\n9\n"),
                testing::HasSubstr("line 4 has \"" + cell));
  }
  EXPECT_THAT(size_refusal("length\n#DIV/0!\n7\n"), testing::HasSubstr("line 2 has"));
  EXPECT_THAT(size_refusal("7\n\"8\n9\n"), testing::HasSubstr("line 2 opens a quote"));
  EXPECT_THAT(size_refusal(std::string_view("PK\3\4\0", 5)), testing::HasSubstr("as CSV"));
}

}  // namespace
}  // namespace opscope

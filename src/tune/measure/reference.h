#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tune/convolution.h"

// The operands that every candidate gets, and what it must make of them. Elements are numbered as
// they lie in NHWC, and the filter's as in OHWI.
namespace opscope::tune {

// Pseudo-random in [-1, 1), and exact in every precision.
double operand_value(Tensor tensor, std::int64_t element);
std::string operand_bytes(const Convolution& convolution, Tensor tensor);

double element_of(std::string_view bytes, Precision precision, std::int64_t element);

// One element of the result, from the definition, in double precision.
double reference_value(const Convolution& convolution, std::int64_t element);

// Errors above this are faults and not rounding.
double tolerance_of(Precision precision);

// The reference for a whole result if that is cheap, and otherwise for a sample of its elements.
class Reference {
 public:
  explicit Reference(const Convolution& convolution);

  // The largest error in the sample, relative to the element plus a typical one. Infinite if any
  // element at all is not finite.
  double error_of(std::string_view result) const;

  // Adds to the sample the element in which two finite results differ most, which shows a fault of
  // either in a place that the sample missed.
  void sample_widest_gap(std::string_view result, std::string_view other);

 private:
  struct Sample {
    std::int64_t element;
    double value;
  };

  void sample(std::int64_t element);

  Convolution convolution_;
  std::int64_t elements_;
  std::vector<Sample> samples_;
  double typical_ = 0;
};

}  // namespace opscope::tune

// The settings that linear and kernel LSTD(lambda) share.
#pragma once

#include <limits>

#include "reservoir.hpp"
#include "row.hpp"

namespace kerneltd {

/// The default of a setting that has none: it fails every check.
constexpr double kRequired = std::numeric_limits<double>::quiet_NaN();

struct TdOptions {
  Index columns = 0;         ///< of a state; required
  Index signals = 1;         ///< rewards a transition
  double gamma = kRequired;  ///< the discount, in [0, 1]
  double l2 = 1e-3;          ///< the ridge, against sums over transitions
  double trace_decay = 0;    ///< lambda, in [0, 1]
  double forgetting = 1;     ///< each step multiplies all earlier data by this
  bool fit_intercept = true;
  /// The size of a random sample of transitions to keep, for intervals and the search.
  Index sample_rows = 0;

  Discounting discounting() const { return {gamma, trace_decay, forgetting}; }

  void validate() const {
    require_count("the number of columns", columns, 1);
    require_count("the number of signals", signals, 1);
    require_between("gamma", gamma, 0, 1);
    require_nonnegative("l2", l2);
    require_between("trace_decay", trace_decay, 0, 1);
    require_between("forgetting", forgetting, 1e-3, 1);
  }

  /// Statistics add up only when they were gathered alike.
  void require_mergeable(const TdOptions& other) const {
    if (forgetting < 1 || other.forgetting < 1) refuse("models that forget do not merge");
    require_same("the number of columns", columns, other.columns);
    require_same("the number of signals", signals, other.signals);
    require_same("gamma", gamma, other.gamma);
    require_same("l2", l2, other.l2);
    require_same("trace_decay", trace_decay, other.trace_decay);
    require_same("fit_intercept", fit_intercept, other.fit_intercept);
  }

  template <class Value>
  static void require_same(const char* name, Value ours, Value theirs) {
    if (ours != theirs)
      refuse("cannot merge: ", name, " is ", ours, " here and ", theirs, " there");
  }

  void serialize(Archive& archive) {
    archive.size(columns);
    archive.size(signals);
    for (double* field : {&gamma, &l2, &trace_decay, &forgetting}) archive.number(*field);
    archive.flag(fit_intercept);
    archive.size(sample_rows, Reservoir::kMaxRows);
  }
};

}  // namespace kerneltd

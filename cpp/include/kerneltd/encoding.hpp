// Categories and empty cells: how a state holds them, and how they become plain numbers.
#pragma once

#include <charconv>
#include <string_view>
#include <utility>
#include <vector>

#include "io/archive.hpp"

namespace kerneltd {

/// The number that stands for a category's text in a state. A whole number stands for itself,
/// and other text is hashed (FNV-1a) to 52 bits, so that no table of names is needed.
inline double label(std::string_view text) {
  std::int64_t whole = 0;
  std::from_chars(text.data(), text.data() + text.size(), whole);
  if (std::to_string(whole) == text && std::abs(double(whole)) < 0x1p53) return double(whole);
  std::uint64_t hash = 0xCBF29CE484222325u;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3u;
  return double((hash ^ hash >> 52) & 0xFFFFFFFFFFFFFu);
}

/// An encoded state is one number for each column, followed by the codes of each rule in turn. If
/// only some of those numbers are `kept`, it is those alone.
class Encoding {
 public:
  struct Rule {
    Index column = 0;
    /// A category's own column becomes 0 for a known level, and for any other a number that tells
    /// it from the rest. In a column of numbers, `fill` takes the place of an empty cell.
    bool categorical = false;
    double fill = 0;
    Vector levels;  ///< in rising order; for a column of numbers, just kEmpty
    Matrix codes;   ///< a row for each level, and a last one for anything else

    Index find(double cell) const {
      const auto found = std::lower_bound(levels.begin(), levels.end(), cell);
      return found != levels.end() && *found == cell ? found - levels.begin() : levels.size();
    }

    double in_place(double cell) const {
      const bool known = find(cell) < levels.size();
      if (!categorical) return known ? fill : cell;
      if (known) return 0;
      // Fibonacci hashing spreads even consecutive labels far apart.
      const double turn = std::fmod(std::fmod(std::abs(cell), 1e6) * 0.6180339887498949, 1);
      return turn < 0.5 ? -1 - 2 * turn : 2 * turn;
    }

    bool operator==(const Rule& other) const {
      return column == other.column && categorical == other.categorical && fill == other.fill &&
             codes.rows() == other.codes.rows() && codes.cols() == other.codes.cols() &&
             levels == other.levels && codes == other.codes;
    }
  };

  static constexpr Index kMaxLevels = 1 << 24;

  /// `rules` are in the order of their columns.
  explicit Encoding(std::vector<Rule> rules = {}, std::vector<std::int64_t> kept = {})
      : rules_(std::move(rules)), kept_(std::move(kept)) {
    Index least = 0;
    for (const Rule& rule : rules_) {
      require_count("an encoded column", rule.column, std::exchange(least, rule.column + 1));
      require_count("the number of levels", rule.levels.size(), 0, kMaxLevels);
      require_size("codes", rule.codes.rows(), rule.levels.size() + 1, "rows");
      require_count("the number of codes", Index(codes_.size()) + rule.codes.cols(), 0);
      require_finite("codes", rule.codes);
      require_finite("levels", rule.levels);
      require_between("fill", rule.fill, -kMaxMagnitude, kMaxMagnitude);
      if (!std::is_sorted(rule.levels.begin(), rule.levels.end())) refuse("levels must rise");
      for (Index j = 0; j < rule.codes.cols(); ++j) codes_.emplace_back(&rule - rules_.data(), j);
    }
  }

  const std::vector<Rule>& rules() const { return rules_; }
  const std::vector<std::int64_t>& kept() const { return kept_; }
  bool empty() const { return rules_.empty() && kept_.empty(); }

  /// The numbers in an encoded state of this many columns.
  Index width(Index columns) const {
    return kept_.empty() ? columns + Index(codes_.size()) : Index(kept_.size());
  }

  void require_columns(Index columns) const {
    if (!rules_.empty()) require_index("an encoded column", rules_.back().column, columns);
    for (const Index entry : kept_)
      require_index("a kept column", entry, columns + Index(codes_.size()));
  }

  /// Entry i of the encoded state.
  template <class State>
  double entry(Index i, const State& state) const {
    if (!kept_.empty()) i = kept_[i];
    if (i >= state.size()) {
      const auto [number, code] = codes_[i - state.size()];
      const Rule& rule = rules_[number];
      return rule.codes(rule.find(state[rule.column]), code);
    }
    const auto rule = std::partition_point(rules_.begin(), rules_.end(),
                                           [&](const Rule& rule) { return rule.column < i; });
    return rule != rules_.end() && rule->column == i ? rule->in_place(state[i]) : state[i];
  }

  /// A column a state.
  void apply(const MatrixView& states, MatrixRef out) const {
    if (empty()) out = states;
    for (Index j = 0; !empty() && j < states.cols(); ++j) {
      for (Index i = 0; i < out.rows(); ++i) out(i, j) = entry(i, states.col(j));
    }
  }

  bool operator==(const Encoding& other) const {
    return rules_ == other.rules_ && kept_ == other.kept_;
  }

  void serialize(Archive& archive) {
    auto count = Index(rules_.size());
    archive.size(count);
    rules_.resize(std::size_t(count));
    for (Rule& rule : rules_) {
      Index levels = rule.levels.size(), width = rule.codes.cols();
      archive.size(rule.column);
      archive.flag(rule.categorical);
      archive.number(rule.fill);
      archive.size(levels, kMaxLevels);
      archive.size(width);
      archive.expect(levels + (levels + 1) * width);
      rule.levels.resize(levels);
      rule.codes.resize(levels + 1, width);
      archive.entries(rule.levels);
      archive.entries(rule.codes);
    }
    archive.labels(kept_);
    if (archive.reading()) *this = Encoding(rules_, kept_);
  }

 private:
  std::vector<Rule> rules_;
  std::vector<std::int64_t> kept_;
  std::vector<std::pair<Index, Index>> codes_;  // the rule and its column, for each added number
};

}  // namespace kerneltd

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

/// An encoded state is one number for each column, followed by the codes of each rule in turn.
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

    double in_place(double cell, Index level) const {
      const bool known = level < levels.size();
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
  explicit Encoding(std::vector<Rule> rules = {}) : rules_(std::move(rules)) {
    Index least = 0;
    for (const Rule& rule : rules_) {
      require_count("an encoded column", rule.column, std::exchange(least, rule.column + 1));
      require_count("the number of levels", rule.levels.size(), 0, kMaxLevels);
      require_size("codes", rule.codes.rows(), rule.levels.size() + 1, "rows");
      require_finite("codes", rule.codes);
      require_finite("levels", rule.levels);
      require_between("fill", rule.fill, -kMaxMagnitude, kMaxMagnitude);
      if (!std::is_sorted(rule.levels.begin(), rule.levels.end())) refuse("levels must rise");
      added_ += rule.codes.cols();
    }
  }

  const std::vector<Rule>& rules() const { return rules_; }
  /// The columns that follow a state's own.
  Index added() const { return added_; }

  void require_columns(Index columns) const {
    if (!rules_.empty()) require_index("an encoded column", rules_.back().column, columns);
  }

  /// What a cell becomes in its own column.
  double in_place(Index column, double cell) const {
    for (const Rule& rule : rules_) {
      if (rule.column == column) return rule.in_place(cell, rule.find(cell));
    }
    return cell;
  }

  /// A column a state.
  void apply(const MatrixView& states, MatrixRef out) const {
    out.topRows(states.rows()) = states;
    Index first = states.rows();
    for (const Rule& rule : rules_) {
      for (Index j = 0; j < states.cols(); ++j) {
        const Index level = rule.find(states(rule.column, j));
        out(rule.column, j) = rule.in_place(states(rule.column, j), level);
        out.col(j).segment(first, rule.codes.cols()) = rule.codes.row(level).transpose();
      }
      first += rule.codes.cols();
    }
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
    if (archive.reading()) *this = Encoding(rules_);
  }

 private:
  std::vector<Rule> rules_;
  Index added_ = 0;
};

}  // namespace kerneltd

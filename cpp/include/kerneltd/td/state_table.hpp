// A table of counts for states that recur, shrunk towards a basis's values and solved sparsely.
#pragma once

#include "../features/exact_values.hpp"
#include "../linalg/chain.hpp"
#include "row.hpp"

namespace kerneltd {

/// With n the weight of a state's rows and K the basis's value:
///   (n + kappa) V(s) = kappa K(s) + the sum over those rows of weight (r + discount V(s')).
/// So V is an average of rewards and of K, and is exact as n grows. kappa is the variance of one TD
/// error over that of K's true errors, both of which the counts show (empirical Bayes).
class StateTable {
 public:
  /// `unit` is the weight of one observation.
  StateTable(Index columns, Index signals, double gamma, double unit)
      : discounting_{gamma},
        unit_(unit),
        exact_(columns, signals),
        kappas_(Vector::Constant(signals, kUnused)) {
    require_between("the weight of an observation", unit, 1e-100, kMaxMagnitude);
  }

  const ExactValues& exact() const { return exact_; }
  /// Whether the latest solve found K to err by more than chance.
  bool in_use() const { return kappas_.minCoeff() < kUnused; }
  /// The states from here on have no K yet.
  Index priced() const { return priced_; }

  /// n + kappa: how many observations a state's value is worth. It is 0 for one that is not here.
  double evidence(const VectorView& state, Index signal) const {
    const Index found = exact_.find(state);
    return found < 0 ? 0 : sums_(0, found) + kappas_[signal];
  }

  /// Counts a row and returns its state's number. Unless it `may_grow`, a row that would need
  /// memory is left out, and gives -1.
  Index count(const Transition& row, bool may_grow = true) {
    const double discount = discounting_.discount(row), weight = row.weight / unit_;
    const Index from = number(row.state, may_grow);
    const Index to = discount > 0 ? number(row.next_state, may_grow) : from;
    if (from < 0 || to < 0) return -1;
    if (discount > 0 &&
        !add_move(from, {to, weight * discount, weight * discount * discount}, may_grow))
      return -1;
    sums_(0, from) += weight;
    rewards().col(from) += weight * row.rewards;
    squares().col(from) += weight * row.rewards.cwiseAbs2();
    return from;
  }

  /// Keeps the values near the solution between solves, by backing up this state and two in turn.
  void follow(Index state) {
    if (!in_use() || state < 0) return;
    back_up(state);
    for (int i = 0; i < 2; ++i) {
      cursor_ = (cursor_ + 1) % exact_.size();
      back_up(cursor_);
    }
  }

  /// `values` are K for the states from `first` on.
  void price(Index first, const MatrixView& values) {
    priors().middleCols(first, values.cols()) = values;
    exact_.values().middleCols(first, values.cols()) = values;
    priced_ = exact_.size();
    for (Index state = priced_ - 1; first > 0 && state >= first; --state) back_up(state);
  }

  /// `values` are K for all states.
  void solve(const MatrixView& values, const Execution& execution) {
    price(0, values);
    for (Index s = 0; s < signals(); ++s) {
      const double misfit = mean_errors(s);
      // The noise depends on the next states' values, which the first round improves.
      for (int round = 0; round < 2; ++round) {
        kappas_[s] = kappa(s, misfit);
        if (kappas_[s] == kUnused) exact_.values().row(s) = values.row(s);
        if (kappas_[s] < kUnused) solve_signal(s);
        execution.report();
      }
    }
  }

  void merge(const StateTable& other) {
    std::vector<Index> ours;
    for (Index j = 0; j < other.exact_.size(); ++j)
      ours.push_back(number(other.exact_.states().col(j), true));
    for (Index theirs = 0; theirs < other.exact_.size(); ++theirs) {
      const auto& moves = other.moves_[theirs];
      const auto lost = [&](const Move& move) { return ours[move.to] < 0; };
      if (ours[theirs] < 0 || std::any_of(moves.begin(), moves.end(), lost)) continue;
      sums_.col(ours[theirs]).head(1 + 2 * signals()) +=
          other.sums_.col(theirs).head(1 + 2 * signals());
      for (const Move& move : moves)
        add_move(ours[theirs], {ours[move.to], move.discounts, move.squares}, true);
    }
  }

  void serialize(Archive& archive) {
    exact_.serialize(archive);
    make_room();
    archive.size(priced_, exact_.size());
    archive.size(cursor_, exact_.size());
    archive.entries(kappas_);
    archive.entries(sums_.leftCols(exact_.size()));
    for (std::vector<Move>& moves : moves_) {
      auto count = Index(moves.size());
      archive.size(count, exact_.size());
      archive.expect(3 * count);
      moves.resize(std::size_t(count));
      for (Move& move : moves) {
        archive.size(move.to, exact_.size() - 1);
        archive.number(move.discounts);
        archive.number(move.squares);
      }
    }
  }

 private:
  /// The kappa at which V is K. The least one keeps a loop under gamma = 1 solvable.
  static constexpr double kUnused = 1e100, kLeastKappa = 1e-9;

  /// The sums of weight times the discount, and times its square, of the rows to one state.
  struct Move {
    Index to;
    double discounts, squares;
  };

  Index signals() const { return kappas_.size(); }
  MatrixRef rewards() { return sums_.middleRows(1, signals()); }
  MatrixRef squares() { return sums_.middleRows(1 + signals(), signals()); }
  MatrixRef priors() { return sums_.bottomLeftCorner(signals(), exact_.size()); }

  Index number(const VectorView& state, bool may_grow) {
    if (!may_grow) return exact_.find(state);
    const Index found = exact_.add(state);
    make_room();
    return found;
  }

  void make_room() {
    if (exact_.size() >= sums_.cols()) enlarge(sums_, 1 + 3 * signals(), 2 * exact_.size() + 16);
    moves_.resize(std::size_t(exact_.size()));
  }

  bool add_move(Index from, const Move& added, bool may_grow) {
    std::vector<Move>& moves = moves_[from];
    auto move = std::partition_point(moves.begin(), moves.end(),
                                     [&](const Move& m) { return m.to < added.to; });
    if (move == moves.end() || move->to != added.to) {
      if (!may_grow) return false;
      move = moves.insert(move, {added.to, 0, 0});
    }
    move->discounts += added.discounts;
    move->squares += added.squares;
    return true;
  }

  /// The sums over a state's rows of weight discount V(s'), and of weight times its square.
  std::pair<double, double> ahead(Index state, Index signal) const {
    double sum = 0, squares = 0;
    for (const Move& move : moves_[state]) {
      const double value = exact_.values()(signal, move.to < priced_ ? move.to : state);
      sum += move.discounts * value;
      squares += move.squares * value * value;
    }
    return {sum, squares};
  }

  void back_up(Index state) {
    for (Index s = 0; state < priced_ && s < signals(); ++s) {
      const double share = 1 / (sums_(0, state) + kappas_[s]);
      exact_.values()(s, state) = share * (rewards()(s, state) + ahead(state, s).first) +
                                  share * kappas_[s] * priors()(s, state);
    }
  }

  /// The sum over states of n times the square of their mean TD error.
  double mean_errors(Index signal) {
    double total = 0;
    for (Index state = 0; state < priced_; ++state) {
      const double weight = sums_(0, state);
      const double error = rewards()(signal, state) + ahead(state, signal).first -
                           weight * exact_.values()(signal, state);
      if (weight > 0) total += error * error / weight;
    }
    return total;
  }

  double kappa(Index signal, double misfit) {
    double scatter = 0, rows = 0, states = 0, freedom = 0;
    for (Index state = 0; state < priced_; ++state) {
      const double weight = sums_(0, state), reward = rewards()(signal, state);
      if (weight == 0) continue;
      const auto [next, next_squares] = ahead(state, signal);
      // This leaves out the covariance of the reward and the next value, which is not counted.
      scatter += squares()(signal, state) + next_squares - (reward * reward + next * next) / weight;
      rows += weight;
      states += 1;
      freedom += std::max(0.0, weight - 1);
    }
    const double noise = std::max(0.0, scatter) / freedom;
    // Chance alone makes misfit / noise a chi-squared with a degree of freedom for each state.
    const double excess = misfit - noise * (states + 2 * std::sqrt(2 * states));
    return excess > 0 ? std::clamp(noise * rows / excess, kLeastKappa, kUnused) : kUnused;
  }

  /// Solves for V - K, with each equation divided by its n + kappa.
  void solve_signal(Index signal) {
    exact_.values().row(signal) = priors().row(signal);
    Moves entries;
    Vector errors(priced_);
    for (int state = 0; state < priced_; ++state) {
      const double weight = sums_(0, state), share = 1 / (weight + kappas_[signal]);
      errors[state] = share * (rewards()(signal, state) + ahead(state, signal).first -
                               weight * priors()(signal, state));
      for (const Move& move : moves_[state])
        entries.emplace_back(state, int(move.to), share * move.discounts);
    }
    const Vector change = solve_chain(entries, errors);
    if (change.allFinite()) exact_.values().row(signal) += change.transpose();
  }

  Discounting discounting_;
  double unit_;
  ExactValues exact_;
  Vector kappas_;
  Matrix sums_;  // for each state: n; then for each signal the rewards, their squares, and K
  std::vector<std::vector<Move>> moves_;  // by rising `to`
  Index priced_ = 0, cursor_ = 0;
};

}  // namespace kerneltd

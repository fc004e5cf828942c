// Solves the sparse system of a Markov chain's values.
#pragma once

#include <Eigen/IterativeLinearSolvers>
#include <optional>

#include "../base/types.hpp"

namespace kerneltd {

using Moves = std::vector<Eigen::Triplet<double>>;

/// (I - M)^-1 rhs, where `moves` add up to M. BiCGSTAB alone suits a chain that mixes well. Long
/// paths need an incomplete factorisation, which is cheap for them and dear for the others.
inline Matrix solve_chain(const Moves& moves, Matrix rhs, const Execution& execution = {}) {
  using System = Eigen::SparseMatrix<double, Eigen::RowMajor>;
  System system(rhs.rows(), rhs.rows()), identity(rhs.rows(), rhs.rows());
  system.setFromTriplets(moves.begin(), moves.end());
  identity.setIdentity();
  system = identity - system;
  Eigen::BiCGSTAB<System> plain(system);
  std::optional<Eigen::BiCGSTAB<System, Eigen::IncompleteLUT<double>>> factored;
  for (auto column : rhs.colwise()) {
    Vector found;
    if (!factored) {
      found = plain.setTolerance(1e-10).setMaxIterations(100).solve(column);
      if (plain.info() != Eigen::Success || !(system * found).isApprox(column, 1e-8))
        factored.emplace(system);
    }
    if (factored) found = factored->setTolerance(1e-10).setMaxIterations(1000).solve(column);
    column = found;
    execution.report();
  }
  return rhs;
}

}  // namespace kerneltd

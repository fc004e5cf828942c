// Writes fields as bytes or reads them back, so that one `serialize` method serves both ways.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "../base/checks.hpp"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "kerneltd's model files need a little-endian machine"
#endif

namespace kerneltd {

/// A file that is not a whole model of a kind and version that this release reads.
class FormatError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// The format that this release writes. It reads every earlier one.
constexpr std::uint32_t kFormatVersion = 2;

class Archive {
 public:
  /// Writes, by appending to `bytes`.
  static Archive writer(std::string& bytes, bool keep_data = true) {
    Archive archive(&bytes, {}, kFormatVersion);
    archive.drops_data_ = !keep_data;
    return archive;
  }

  static Archive reader(std::string_view bytes, std::uint32_t version) {
    return Archive(nullptr, bytes, version);
  }

  std::uint32_t version() const { return version_; }
  bool reading() const { return output_ == nullptr; }
  /// Whether this is a writer that must leave out the log's rows.
  bool drops_data() const { return drops_data_; }
  bool exhausted() const { return input_.empty(); }

  void require(bool holds, const char* what) const {
    if (reading() && !holds) throw FormatError(std::string("the model file is invalid: ") + what);
  }

  /// Call before allocating for `words` numbers, so that a short file cannot claim much memory.
  void expect(Index words) const {
    require(std::size_t(words) <= input_.size() / 8, "it is shorter than its sizes imply");
  }

  /// Passes over fields that only an earlier format has.
  void skip(Index words) {
    expect(words);
    input_.remove_prefix(8 * std::size_t(words));
  }

  void number(double& value) {
    transfer(&value, 8);
    require(std::isfinite(value), "a number is not finite");
  }

  template <class Integer>
  void integer(Integer& value, std::int64_t low, std::int64_t high) {
    auto wide = static_cast<std::int64_t>(value);
    transfer(&wide, 8);
    require(wide >= low && wide <= high, "an integer is out of range");
    if (reading()) value = static_cast<Integer>(wide);
  }

  void label(std::int64_t& value) { transfer(&value, 8); }
  void flag(bool& value) { integer(value, 0, 1); }
  void size(Index& value, Index high = kMaxSize) { integer(value, 0, high); }
  /// A count of transitions, or -1 for none.
  void step(std::int64_t& value, int low = -1) { integer(value, low, std::int64_t(1) << 60); }

  void labels(std::vector<std::int64_t>& values) {
    auto count = Index(values.size());
    size(count);
    values.resize(std::size_t(count));
    for (std::int64_t& value : values) label(value);
  }

  /// The entries of a column-major block whose shape is known already.
  template <class Block>
  void entries(Block&& block) {
    if (block.rows() == 0) return;
    for (Index j = 0; j < block.cols(); ++j) {
      transfer(&block(0, j), 8 * std::size_t(block.rows()));
      if (reading()) require((block.col(j) * 0.0).sum() == 0, "a number is not finite");
    }
  }

  /// A matrix with its shape.
  void matrix(Matrix& matrix) {
    Index rows = matrix.rows(), columns = matrix.cols();
    size(rows, kMaxSize + 1);
    size(columns);
    expect(rows * columns);
    matrix.resize(rows, columns);
    entries(matrix);
  }

  void text(std::string& text) {
    auto length = std::int64_t(text.size());
    integer(length, 0, std::int64_t(input_.size()));
    text.resize(std::size_t(length));
    transfer(text.data(), text.size());
  }

 private:
  Archive(std::string* output, std::string_view input, std::uint32_t version)
      : output_(output), input_(input), version_(version) {}

  void transfer(void* field, std::size_t bytes) {
    if (!reading()) {
      output_->append(static_cast<const char*>(field), bytes);
      return;
    }
    require(bytes <= input_.size(), "it ends within a field");
    std::memcpy(field, input_.data(), bytes);
    input_.remove_prefix(bytes);
  }

  std::string* output_;
  std::string_view input_;
  std::uint32_t version_;
  bool drops_data_ = false;
};

}  // namespace kerneltd

#include "sgdref/language/contraction.hpp"

#include <boost/algorithm/string.hpp>

#include <map>

namespace sgdref {
namespace {

// A tensor with a letter for each axis.
struct Lettered {
  Tensor tensor;
  std::string letters;

  [[nodiscard]] bool has(char letter) const { return letters.find(letter) != std::string::npos; }
  [[nodiscard]] std::uint64_t length(char letter) const { return tensor.shape[letters.find(letter)]; }
  [[nodiscard]] Shape lengths(const std::string& some) const {
    Shape shape;
    for (const char letter : some) shape.push_back(length(letter));
    return shape;
  }

  [[nodiscard]] Tensor in_order(const std::string& order) const {
    Axes axes;
    for (const char letter : order) axes.push_back(letters.find(letter));
    return permuted(tensor, axes);
  }

  // Summed over the letters that are not among these.
  [[nodiscard]] Lettered only(const std::string& needed) const {
    Axes gone;
    std::string kept;
    for (std::size_t k = 0; k < letters.size(); ++k) {
      if (needed.find(letters[k]) == std::string::npos) {
        gone.push_back(k);
      } else {
        kept += letters[k];
      }
    }
    return {reshaped(summed(tensor, gone), lengths(kept)), kept};
  }
};

Value ones(std::size_t n) { return broadcast(Value(1.0), n, 1); }

// The entries with these axes last, as a matrix with a column for each of the sums over them; and the result's
// shape.
std::pair<Value, Shape> by_sums(const Tensor& a, const Axes& axes) {
  Axes order;
  Shape shape = a.shape;
  for (std::size_t k = 0; k < a.axes(); ++k) {
    if (std::ranges::count(axes, k) == 0) order.push_back(k);
  }
  for (std::size_t k = 0; k < a.axes(); ++k) {
    if (std::ranges::count(axes, k) > 1) refuse("axis {} is named twice", k);
    if (std::ranges::count(axes, k) == 1) order.push_back(k), shape[k] = 1;
  }
  return {permuted(a, order).with_rows(a.size() / entries_in(shape)), shape};
}

// AᵀB. A transpose that is there only to be undone is left out.
Value inner_of(const Value& A, const Value& B) {
  const bool was_transposed = A.node().operation == Operation::transpose;
  return was_transposed ? product(transpose(A), B) : inner(A, B);
}

// For each of G groups, the M×N products of M rows of a with N rows of b. The shapes are (G, M, K) and (G, N, K).
Tensor rows_by_rows(const Tensor& a, const Tensor& b) {
  const auto [G, M, K] = std::array{a.shape[0], a.shape[1], a.shape[2]};
  const Shape shape = checked({G, M, b.shape[1]});
  const Value A = a.with_rows(K);
  const Value B = b.with_rows(K);
  if (G == 1) return {inner_of(B, A), shape};
  if (entries_in(shape) == G) return {column_dots(A, B), shape};
  const auto pull = [a, b, A, B, shape](const Value& g, std::size_t k) {
    const auto turned = [](const Tensor& t) { return permuted(t, {0, 2, 1}); };
    const Tensor of_result{g, shape};
    return k == 0 ? rows_by_rows(of_result, turned(b)).with_rows(A.rows())
                  : rows_by_rows(turned(of_result), turned(a)).with_rows(B.rows());
  };
  return {with_gradient(inner_by_groups(B, A, G), {A, B}, pull), shape};
}

// The product of two, summed over every letter that is not needed later.
Lettered contracted(Lettered a, Lettered b, const std::string& needed) {
  for (const char letter : std::string(a.letters)) {
    if (!b.has(letter) || a.length(letter) == b.length(letter)) continue;
    if (a.length(letter) != 1 && b.length(letter) != 1)
      refuse("the shapes {} and {} do not match: one has {} entries where the other has {}",
             shape_text(a.tensor.shape), shape_text(b.tensor.shape), a.length(letter), b.length(letter));
    // An axis of length 1 is broadcast, which is as if it were not there.
    Lettered& thin = a.length(letter) == 1 ? a : b;
    thin = thin.only(boost::erase_all_copy(thin.letters, std::string(1, letter)));
  }
  a = a.only(needed + b.letters);
  b = b.only(needed + a.letters);
  std::string groups, of_a, of_b, sums;
  for (const char letter : a.letters)
    (!b.has(letter) ? of_a : needed.find(letter) != std::string::npos ? groups : sums) += letter;
  std::ranges::copy_if(b.letters, std::back_inserter(of_b), [&a](char letter) { return !a.has(letter); });
  Shape shape = a.lengths(groups + of_a);
  std::ranges::copy(b.lengths(of_b), std::back_inserter(shape));
  const auto in_three_axes = [&](const Lettered& t, const std::string& own) {
    return reshaped(t.in_order(groups + own + sums),
                    {entries_in(t.lengths(groups)), entries_in(t.lengths(own)), entries_in(t.lengths(sums))});
  };
  checked(shape);
  return {reshaped(rows_by_rows(in_three_axes(a, of_a), in_three_axes(b, of_b)), shape), groups + of_a + of_b};
}

// Letters for the leading axes that "..." stands for. They are counted from the last, as broadcasting does.
std::string unnamed_axes(std::size_t count) { return std::string("87654321").substr(8 - count); }

}  // namespace

Tensor summed(const Tensor& a, const Axes& axes) {
  const auto [terms, shape] = by_sums(a, axes);
  if (terms.rows() == 1) return reshaped(a, shape);
  return {inner_of(terms, ones(terms.rows())), shape};
}

// By halves. Where two entries tie the gradient goes to one of them, and the bound allows any share.
Tensor largest(const Tensor& a, const Axes& axes) {
  auto [A, shape] = by_sums(a, axes);
  while (A.rows() > 1) {
    const std::size_t half = A.rows() / 2;
    const Value larger = math::max(rows_of(A, 0, half), rows_of(A, half, half));
    A = A.rows() % 2 == 0 ? larger : above(larger, rows_of(A, 2 * half, 1));
  }
  return {A, shape};
}

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  if (a.axes() == 0 || b.axes() == 0 || a.shape.back() != b.shape[b.axes() - std::min<std::size_t>(b.axes(), 2)])
    refuse("the shapes {} and {} do not match in a matrix product", shape_text(a.shape), shape_text(b.shape));
  const std::string i = a.axes() > 1 ? "i" : "";
  const std::string j = b.axes() > 1 ? "j" : "";
  return einsum(fmt::format("...{0}k,...k{1}->...{0}{1}", i, j), {a, b});
}

Tensor einsum(const std::string& subscripts, const std::vector<Tensor>& operands) {
  const std::string plain = boost::erase_all_copy(subscripts, " ");
  const std::size_t arrow = plain.find("->");
  std::vector<std::string> parts;
  boost::split(parts, plain.substr(0, arrow), boost::is_any_of(","));
  if (parts.size() != operands.size())
    refuse("'{:.40}' is for {} arrays, and there are {}", subscripts, parts.size(), operands.size());
  const auto letters_of = [&](const std::string& part, std::size_t unnamed) {
    const std::string named = boost::erase_first_copy(part, "...");
    for (const char letter : named) {
      if (std::isalpha(static_cast<unsigned char>(letter)) == 0 || std::ranges::count(named, letter) > 1)
        refuse("in '{:.40}' each array needs a different letter for each of its axes", subscripts);
    }
    return boost::replace_first_copy(part, "...", unnamed_axes(unnamed));
  };
  std::vector<Lettered> all;
  std::map<char, int> uses;
  std::size_t unnamed = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const std::size_t named = letters_of(parts[k], 0).size();
    const std::size_t own = operands[k].axes() - std::min(named, operands[k].axes());
    all.push_back({operands[k], letters_of(parts[k], own)});
    if (all[k].letters.size() != operands[k].axes())
      refuse("'{:.40}' does not fit an array of shape {}", parts[k], shape_text(operands[k].shape));
    unnamed = std::max(unnamed, own);
    for (const char letter : all[k].letters) ++uses[letter];
  }
  std::string result =
      arrow != std::string::npos ? letters_of(plain.substr(arrow + 2), unnamed) : unnamed_axes(unnamed);
  for (const auto& [letter, count] : uses) {
    if (arrow == std::string::npos && count == 1 && letter > '9') result += letter;
  }
  for (const char letter : result) {
    if (!uses.contains(letter)) refuse("in '{:.40}' no array has the axis '{}'", subscripts, letter);
  }
  Lettered total = all[0];
  for (std::size_t k = 1; k < all.size(); ++k) {
    std::string needed = result;
    for (std::size_t later = k + 1; later < all.size(); ++later) needed += all[later].letters;
    total = contracted(total, all[k], needed);
  }
  return total.only(result).in_order(result);
}

Tensor taken(const Tensor& a, std::size_t axis, const Tensor& indices) {
  const std::uint64_t n = a.shape[axis];
  const Tensor H = reshaped(one_hot(indices, n), {indices.size(), n});
  const std::size_t before = entries_in(std::span(a.shape).first(axis));
  const Tensor table = reshaped(a, {before, n, a.size() / n / before});
  Value rows = einsum("ik,bkj->bij", {H, table}).value;
  // A program takes a parameter's rows as they are, with no sum to round.
  if (a.value.node().operation == Operation::variable)
    rows = with_gradient(allow(Allowance::held_exactly, rows), {rows},
                         [](const Value& g, std::size_t /*k*/) { return g; });
  Shape shape(a.shape.data(), a.shape.data() + axis);
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), a.shape.data() + axis + 1, a.shape.data() + a.axes());
  return {rows, checked(shape)};
}

}  // namespace sgdref

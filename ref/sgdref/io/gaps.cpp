#include "sgdref/io/gaps.hpp"

#include <algorithm>
#include <map>

#include "sgdref/base/error.hpp"

namespace sgdref {

std::vector<std::size_t> rows_logged(const std::vector<Row>& rows, const std::string& file,
                                     const std::string& column) {
  std::vector<const Row*> steps;                 // the first row of each
  std::vector<std::size_t> logged, filled, gap;  // `filled` counts in `steps`, and a gap leads to the next one
  std::map<std::size_t, std::size_t> count;      // of each length of gap
  for (const Row& row : rows) {
    if (steps.empty() || row.step != steps.back()->step) steps.push_back(&row);
    if (row.filled) logged.push_back(row.index);
    if (!row.filled || (!filled.empty() && filled.back() + 1 == steps.size())) continue;
    if (!filled.empty()) count[gap.emplace_back(steps.size() - 1 - filled.back())] += 1;
    filled.push_back(steps.size() - 1);
  }
  if (filled.empty()) refuse("{}: the column {} is empty", file, column);
  if (gap.empty()) count[std::max<std::size_t>(filled[0], 1)] = 1;
  // The column is logged at every k-th step. A shorter gap comes from one more row, such as the start or the end.
  const auto usual = *std::ranges::max_element(count, {}, [](const auto& entry) { return entry.second; });
  const std::size_t k = usual.first;
  const auto is_longer = [k](std::size_t length) { return length > k; };
  const auto longer = std::ranges::find_if(gap, is_longer);
  const auto again = std::find_if(longer == gap.end() ? longer : longer + 1, gap.end(), is_longer);

  // Longer gaps are a pattern too if the rows thin out, as 0, 1, 2, 4, 8 do, or come in bursts, as 0, 1, 50, 51 do.
  const bool sparse = 2 * filled.size() < steps.size();
  const bool thins =
      std::ranges::count_if(gap, is_longer) > (sparse ? 1 : 2) && std::is_sorted(gap.begin(), gap.end() - 1);
  const bool bursts = again != gap.end() && sparse && k == 1 &&
                      std::equal(gap.begin() + (again - longer), gap.end() - 1, gap.begin());
  const std::size_t stride = thins || bursts ? count.rbegin()->first : k;
  const bool grows = thins && gap.back() > gap.end()[-2];
  const auto refuse_at = [&](std::size_t step) {
    refuse(
        "{}: line {}: the column {} is empty, and no pattern tells whether that is NaN or a step that was not "
        "logged; write nan, or leave out the row",
        file, steps[step]->line, column);
  };
  if (filled[0] > stride || (filled[0] == 1 && stride == 1)) refuse_at(0);
  if (longer != gap.end() && stride == k && sparse && (3 * usual.second < 2 * gap.size() || gap.size() < 4))
    refuse_at(filled[longer - gap.begin()] + k);
  // Gaps that still grow say only roughly when the next row is due.
  if (const std::size_t next = grows ? filled.back() + stride * stride / gap.end()[-2] : steps.size();
      next < steps.size())
    refuse_at(next);
  if (!grows) filled.push_back(steps.size());
  for (std::size_t i = 0; i + 1 < filled.size(); ++i) {
    for (std::size_t due = filled[i] + stride; due < filled[i + 1]; due += stride)
      logged.push_back(steps[due]->index);
  }
  std::ranges::sort(logged);
  return logged;
}

}  // namespace sgdref

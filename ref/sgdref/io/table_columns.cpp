#include "sgdref/io/table_columns.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <numeric>

#include "sgdref/io/folder_writer.hpp"
#include "sgdref/io/gaps.hpp"

namespace sgdref {
namespace {

using Indices = std::vector<std::size_t>;
using Cells = std::vector<const Cell*>;

bool counts_up(std::span<const Cell* const> cells) {
  double next = cells.front()->value == 0 ? 0 : 1;
  return std::ranges::all_of(cells, [&](const Cell* cell) { return cell->value == next++; });
}

bool is_index(const Cells& cells) {
  const auto breaks = [](const Cell* a, const Cell* b) {
    return !(a->value < b->value) || std::fmod(a->value, 1) != 0 || std::fmod(b->value, 1) != 0;
  };
  return cells.size() > 1 && std::ranges::adjacent_find(cells, breaks) == cells.end();
}

// "x" for x, x0, x_12 and x[3], and "" for 0, 1, 2.
std::string stem_of(const std::string& name) {
  const std::string before = name.substr(0, name.find_first_of("0123456789"));
  return before.substr(0, before.find_last_not_of("-.[(") + 1);
}

// A table's columns, sorted into the steps and groups by the stems of their names.
struct Sorted : Table {
  std::string file;
  Indices all, rows;
  std::optional<std::size_t> step;
  std::map<std::string, Indices> groups;

  // A table that has `whole` columns and a first one of 0 and 1 has no index: a state may hold those.
  Sorted(Table table, std::string name, const Case& c, std::size_t whole)
      : Table(std::move(table)), file(std::move(name)), all(columns.size()), rows(lines.size()) {
    std::iota(all.begin(), all.end(), 0);
    std::iota(rows.begin(), rows.end(), 0);
    Indices written = rows;
    std::erase_if(written, [&](std::size_t i) { return is_blank(all, i); });
    if (written.empty()) refuse("{}: holds no row of numbers", file);
    // pandas names the columns 0, 1, …. One such number may well be a row, unless there is a row too many.
    const Cells top = cells(all, {written[0]});
    const bool too_many = whole > 1 && (written.size() == c.steps + 2 || written.size() == c.recorded_rows() + 1);
    if (!has_header && written.size() > 1 && top.back()->digits == 0 &&
        counts_up(std::span(top).subspan(top[0]->empty ? 1 : 0)) &&
        (top.size() > 2 || top[0]->empty || too_many || (top.size() == 2 && written.size() != c.steps + 1))) {
      std::erase_if(rows, [&](std::size_t i) { return i <= written[0]; });
      written.erase(written.begin());
    }
    for (const std::size_t j : all) {
      const std::string plain = plain_name(columns[j].name);
      const bool nameless =
          stem_of(plain).empty() || plain == "index" || plain.starts_with("unnamed") || (j == 0 && plain == "v1");
      const Cells own = cells({j}, written);
      if (role_of(plain) == "step") {
        if (step && plain == plain_name(columns[*step].name)) refuse("{}: has two columns named '{}'", file, plain);
        if (!step || rank_as_steps(plain) < rank_as_steps(columns[*step].name)) step = j;
        rows = written;
      } else if (nameless && groups.empty() && j < 2 && j + 1 < all.size() && is_index(own) &&
                 own.back()->value > (all.size() == whole ? 1 : 0)) {
        if (!step && !counts_up(own)) step = j;
        rows = written;
      } else if (!nameless || std::ranges::any_of(own, &Cell::number)) {
        groups[stem_of(plain)].push_back(j);
      }
    }
    const auto by_number = [&](std::size_t i, std::size_t j) {
      return strverscmp(plain_name(columns[i].name).c_str(), plain_name(columns[j].name).c_str()) < 0;
    };
    for (auto& entry : groups) std::ranges::stable_sort(entry.second, by_number);
  }

  [[nodiscard]] bool is_blank(const Indices& group, std::size_t i) const {
    return std::ranges::all_of(group, [&](std::size_t j) { return columns[j].cells[i].empty; });
  }

  [[nodiscard]] Cells cells(const Indices& group, const Indices& at) const {
    Cells found;
    for (const std::size_t i : at) {
      for (const std::size_t j : group) found.push_back(&columns[j].cells[i]);
    }
    return found;
  }

  // The group at some rows. An empty cell is NaN in a row that is among `logged`.
  [[nodiscard]] Array array(const Indices& group, const Indices& at, const Indices& logged,
                            const std::string& name) const {
    for (const std::size_t j : group) {
      if (!columns[j].not_a_number.empty()) refuse("{}: {}", file, columns[j].not_a_number);
    }
    const Cells found = cells(group, at);
    std::vector<double> values(found.size());
    for (std::size_t k = 0; k < found.size(); ++k)
      values[k] = found[k]->number || std::ranges::binary_search(logged, at[k / group.size()]) ? found[k]->value
                                                                                               : not_logged;
    Array array = Array::of(name, {at.size(), group.size()}, std::move(values));
    // A first row in full does not speak for the rest: it may be a pasted start.
    array.printing = printing_of(std::span(found).subspan(at.size() > 2 ? group.size() : 0));
    return array;
  }

  [[nodiscard]] std::string names(const Indices& group) const {
    const std::string first = fmt::format("'{:.40}'", columns[group[0]].name);
    return group.size() == 1 ? first : fmt::format("{} to '{:.40}'", first, columns[group.back()].name);
  }

  [[nodiscard]] std::string all_names() const {
    std::vector<std::string> each;
    for (const auto& entry : groups) each.push_back(names(entry.second));
    return has_header ? fmt::format("{:.400}", fmt::to_string(fmt::join(each, ", ")))
                      : fmt::format("{} columns", all.size());
  }

  // The rows at which the group was logged, as numbers or as NaN.
  [[nodiscard]] Indices logged_rows(const Indices& group) const {
    std::vector<Row> seen;
    for (const std::size_t i : rows)
      seen.push_back({i, lines[i], step ? columns[*step].cells[i].value : NAN, !is_blank(group, i)});
    return rows_logged(seen, file, has_header ? names(group) : std::to_string(group[0] + 1));
  }

  // The stem of the group to judge.
  std::string choose(const Case& c, const Choosing& choosing) {
    if (choosing.column) {
      std::string asked = plain_name(*choosing.column);
      for (const std::size_t j : all) {
        if (has_header && plain_name(columns[j].name) == asked) groups[asked] = {j};
      }
      if (has_header && groups.contains(asked)) return asked;
      refuse("--column {:.40}: {} has no header with that name; it has {}", *choosing.column, file, all_names());
    }
    // In the order of preference: states that say so, other numbered states, overlaps that say so, and what tools
    // call a column that has no name of its own.
    const std::size_t state = choosing.law ? 0 : c.dimension * c.model.rank;
    std::map<int, std::vector<std::string>> fitting;
    Indices rest;
    for (const auto& [stem, group] : groups) {
      const std::string role = role_of(stem).value_or(input_role_of(stem).value_or(""));
      const bool alone = groups.size() == 1;
      const bool of_runs = choosing.law && group.size() > 1 && (alone || stem == "run" || stem == "seed");
      if (group.size() == state && (alone || !(is_companion(role) || role == "samples")))
        fitting[role == "x" ? 0 : 1].push_back(stem);
      if (role == "overlap" && (choosing.law || group.size() == c.model.teacher_rank * c.model.rank))
        fitting[2].push_back(stem);
      if (of_runs || (alone && std::ranges::count(Names{"", "x", "v", "var", "column"}, stem) > 0))
        fitting[3].push_back(stem);
      rest.insert(rest.end(), group.begin(), group.end());
    }
    if (!fitting.empty() && fitting.begin()->second.size() == 1) return fitting.begin()->second[0];
    // Coordinates may have names such as a, b and c, if they make a point of the sphere.
    double square = 0;
    for (const Cell* cell : cells(rest, {rows.at(0)})) square += cell->value * cell->value;
    if (rest.size() != state || !c.space().constrained() || !(std::abs(square - 1) < 1e-3))
      refuse("{}: it is not clear which column to judge, so name it with --column; the table has {}", file,
             all_names());
    std::ranges::sort(rest);
    groups = {{"x", rest}};
    return "x";
  }

  // One group as a log, with its steps.
  [[nodiscard]] SavedArrays log(const Case& c, const std::string& stem, const Indices& at) const {
    const Indices& group = groups.at(stem);
    const Cells found = cells(group, at);
    const Array values = array(group, at, at, file);
    SavedArrays saved{
        {{role_of(stem) == "overlap" ? "overlap" : "x", values}}, {}, true, "a table without a header"};
    if (has_header)
      saved.source = fmt::format("the column{} {}{}", group.size() > 1 ? "s" : "", names(group),
                                 step ? ", with the steps in " + names({*step}) : "");
    if (std::ranges::all_of(found, could_be_float)) saved.precision = binary32;
    if (std::ranges::any_of(found, [](const Cell* cell) { return cell->tail[0] != 0; })) {
      std::vector<double> tails;
      for (const Cell* cell : found) tails.insert(tails.end(), cell->tail.begin(), cell->tail.end());
      saved.arrays.emplace("x_tail", Array::of(file, {at.size(), group.size(), 2}, std::move(tails)));
    }
    if (step) {
      saved.arrays.emplace("step", array({*step}, at, at, file + " (step column)"));
    } else if (at.size() < rows.size()) {
      if (rows.size() != c.steps + 1) refuse("{}: has empty cells, so it needs a column named step", file);
      std::vector<double> steps;
      for (const std::size_t i : at) steps.push_back(std::ranges::lower_bound(rows, i) - rows.begin());
      saved.arrays.emplace("step", Array::of(file, {at.size()}, steps));
    }
    if (!ends_in_a_line_end && found.back() == &columns.back().cells.back() && found.back()->number &&
        found.back()->digits + 2 < values.printing.fewest)
      saved.cut_line = lines.back();
    if (is_blank(all, at.back())) saved.bare_line = lines[at.back()];
    return saved;
  }
};

}  // namespace

SavedArrays log_in_table(Table table, const Case& c, const std::string& name, const Choosing& choosing) {
  Sorted sorted(std::move(table), name, c, c.dimension * c.model.rank);
  // Where nothing numbers the rows, a line of only separators is a row if the case needs one more.
  const auto is_bare = [&](std::size_t i) { return sorted.is_blank(sorted.all, i); };
  std::size_t kept = sorted.rows.size() - std::ranges::count_if(sorted.rows, is_bare);
  const std::size_t needed = rows_needed(c, choosing.steps, kept, sorted.rows.size());
  std::erase_if(sorted.rows, [&](std::size_t i) { return is_bare(i) && ++kept > needed; });
  const std::string stem = sorted.choose(c, choosing);
  const Indices rows = sorted.logged_rows(sorted.groups.at(stem));
  SavedArrays saved = sorted.log(c, stem, rows);
  saved.chosen = sorted.groups.size() > 1 || choosing.column;
  for (const auto& [other, group] : sorted.groups) {
    const std::string role = role_of(other).value_or(input_role_of(other).value_or(""));
    const std::string place = fmt::format("{} (column {})", name, sorted.names(group));
    if (other == stem || group == sorted.groups.at(stem) ||
        (role == "overlap" && (choosing.column || choosing.law)))
      continue;
    if (role == "samples" || role == "labels" || role == "step_size")
      saved.inputs.emplace(role, sorted.array(group, rows, {}, place));
    if (!is_companion(role) && !role.ends_with("_next")) continue;
    if (const Indices own = sorted.logged_rows(group); std::ranges::includes(rows, own)) {
      saved.arrays.emplace(role, sorted.array(group, rows, own, place));
    } else if (role == "overlap") {
      saved.others.push_back(sorted.log(c, other, own));
    } else {
      refuse("{}: has rows in which {} is not logged, and cannot be judged there", place, saved.source);
    }
  }
  return saved;
}

Arrays inputs_in_table(Table table, const Case& c, const std::string& name, const std::string& role) {
  const auto entries = static_cast<std::size_t>(role == "samples" ? c.sample_entries() : 1);
  const Column& first = table.columns[0];
  if (table.columns.size() == 1 && first.name.empty() && first.cells.size() == c.sample_rows() + 1 &&
      first.cells[0].value == 0)
    refuse(
        "{}: has one row more than the case needs, and its first is 0, which may be a header; name the column "
        "'labels'",
        name);
  const auto counted = [](const Cell& a, const Cell& b) { return std::floor(a.value) + 1 != std::floor(b.value); };
  if (table.columns.size() == 1 && first.cells.size() > 3 &&
      std::ranges::adjacent_find(first.cells, counted) == first.cells.end())
    refuse("{}: its rows may be an index and a whole number, or have a decimal comma; leave out the index", name);
  Sorted sorted(std::move(table), name, c, entries);
  std::erase_if(sorted.rows, [&](std::size_t i) { return sorted.is_blank(sorted.all, i); });
  const Indices& rows = sorted.rows;
  Arrays arrays;
  Indices rest;
  for (const auto& [stem, group] : sorted.groups) {
    const std::string other = input_role_of(stem).value_or("");
    if (role == "samples" && group.size() == 1 && (other == "labels" || other == "step_size")) {
      arrays.emplace(other, sorted.array(group, rows, rows, name));
    } else if (sorted.groups.size() <= 2 || group.size() == entries) {
      rest.insert(rest.end(), group.begin(), group.end());
    }
  }
  if (rest.empty() || (role == "samples" && rest.size() != entries)) {
    refuse("{}: a sample has {} entries, and the table has {}{}", name, entries, sorted.all_names(),
           c.model.labelled ? "; a column of labels must be named 'label' or 'y'" : "");
  }
  Shape shape = role == "samples" ? sample_shape(c, 0) : Shape{0, rest.size()};
  shape[0] = rows.size();
  arrays.emplace(role, sorted.array(rest, rows, rows, name).reshaped(shape));
  return arrays;
}

}  // namespace sgdref

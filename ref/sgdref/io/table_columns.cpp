#include "sgdref/io/table_columns.hpp"

#include <fmt/ranges.h>

#include <cstring>
#include <numeric>

#include "sgdref/io/folder_writer.hpp"

namespace sgdref {
namespace {

using Indices = std::vector<std::size_t>;
using Cells = std::vector<const Cell*>;

struct Columns {
  std::optional<std::size_t> step;
  bool numbered = false;                  // steps or an index number the rows
  std::map<std::string, Indices> groups;  // the other columns, by the stems of their names
};

bool is_blank(const Row& row) { return std::ranges::all_of(row.cells, &Cell::empty); }

// "x" for x, x0, x_12 and x[3]. What tools call a column that has no name, such as 0 or V1, has the stem "".
std::string stem_of(const std::string& name) {
  std::string stem = plain_name(name.substr(0, name.find_first_of("0123456789")));
  stem.erase(stem.find_last_not_of("-.[(:") + 1);
  return std::ranges::count(Names{"v", "var", "column", "unnamed", "index"}, stem) > 0 ? "" : stem;
}

std::string meaning_of(const std::string& stem) { return role_of(stem).value_or(input_role_of(stem).value_or("")); }

std::string names_of(const Table& table, const Indices& group) {
  if (table.header_line == 0) return fmt::format("{} to {}", group[0] + 1, group.back() + 1);
  const std::string first = fmt::format("'{:.40}'", table.names[group[0]]);
  return group.size() == 1 ? first : fmt::format("{} to '{:.40}'", first, table.names[group.back()]);
}

std::string listing(const Table& table, const Columns& columns) {
  if (table.header_line == 0) return fmt::format("{} columns and no header", table.names.size());
  std::vector<std::string> each;
  for (const auto& entry : columns.groups) each.push_back(names_of(table, entry.second));
  return fmt::format("{:.400} in its header, line {}", fmt::to_string(fmt::join(each, ", ")), table.header_line);
}

// Whether they are 0, 1, 2, … or 1, 2, 3, ….
bool counts_up(std::span<const Cell> cells) {
  double next = cells[0].value == 0 ? 0 : 1;
  return std::ranges::all_of(cells, [&](const Cell& cell) { return cell.value == next++; });
}

// A first row of 0, 1, 2, … is pandas' header. A mere 0 or 0, 1 may be data, unless there is a row to spare.
void drop_numbered_header(Table& table, bool row_to_spare) {
  const auto top = std::ranges::find_if_not(table.rows, is_blank);
  const std::span<const Cell> names(
      top->cells.begin(),
      std::find_if_not(top->cells.rbegin(), top->cells.rend(), std::mem_fn(&Cell::empty)).base());
  if (table.header_line != 0 || !std::ranges::all_of(names, &Cell::integer) || !counts_up(names)) return;
  if (names.size() <= 2 && names[0].value != 0) return;
  if (names.size() <= 2 && !row_to_spare)
    refuse(
        "{}: line {}: may be pandas' header or a row of numbers; name the columns, as in overlap, labels or x0, x1",
        table.file, top->line);
  table.rows.erase(table.rows.begin(), top + 1);
  if (std::ranges::all_of(table.rows, is_blank)) refuse("{}: holds no row of numbers", table.file);
}

// Rising whole numbers number the rows. Just 0 and 1 do not where the table is as wide as its data should be.
bool numbers_the_rows(const std::vector<Cell>& cells, bool wide_as_data) {
  const auto is_whole = [](const Cell& cell) { return std::fmod(cell.value, 1) == 0; };
  return cells.size() > 1 && std::ranges::all_of(cells, is_whole) && cells.back().value > (wide_as_data ? 1 : 0) &&
         std::ranges::adjacent_find(cells, std::greater_equal{}, &Cell::value) == cells.end();
}

// The steps are in the column with the clearest name for them.
std::optional<std::size_t> named_steps(const Table& table) {
  std::map<std::size_t, std::size_t> by_rank;
  for (std::size_t j = 0; j < table.names.size(); ++j) {
    if (role_of(table.names[j]) == "step" && !by_rank.emplace(rank_as_steps(table.names[j]), j).second)
      refuse("{}: has two columns named '{}'", table.file, plain_name(table.names[j]));
  }
  return by_rank.empty() ? std::nullopt : std::optional(by_rank.begin()->second);
}

// A leading column without a name that numbers the rows is an index if it counts by ones, and else the steps. The
// others that share a stem are a group, in the order of their numbers. Nameless tags are left out.
Columns columns_of(const Table& table, std::size_t data_width) {
  Columns columns{named_steps(table)};
  const std::size_t width = table.names.size();
  for (std::size_t j = 0; j < width; ++j) {
    const std::string stem = stem_of(table.names[j]);
    std::vector<Cell> cells;
    for (const Row& row : table.rows) {
      if (!is_blank(row)) cells.push_back(row.cells[j]);
    }
    const bool leading = columns.groups.empty() && j + 1 < width;
    if (role_of(table.names[j]) == "step") {
      columns.numbered = true;
    } else if (stem.empty() && leading && numbers_the_rows(cells, width == data_width)) {
      columns.numbered = true;
      if (!columns.step && !counts_up(cells)) columns.step = j;
    } else if (!stem.empty() || std::ranges::any_of(cells, &Cell::number)) {
      columns.groups[stem].push_back(j);
    }
  }
  const auto by_number = [&](std::size_t i, std::size_t j) {
    return strverscmp(plain_name(table.names[i]).c_str(), plain_name(table.names[j]).c_str()) < 0;
  };
  for (auto& entry : columns.groups) std::ranges::stable_sort(entry.second, by_number);
  return columns;
}

// --column names one column, or a group by its stem.
std::string asked_for(const Table& table, Columns& columns, const std::string& name) {
  std::string asked = plain_name(name);
  for (std::size_t j = 0; j < table.names.size(); ++j) {
    if (plain_name(table.names[j]) == asked) columns.groups[asked] = {j};
  }
  if (table.header_line == 0 || !columns.groups.contains(asked))
    refuse("--column {:.40}: {} has no header with that name; it has {}", name, table.file,
           listing(table, columns));
  return asked;
}

// The group that is as wide as a state is judged; of several, the one named x. Without one, the overlaps are.
std::string states_or_overlaps(const Table& table, const Columns& columns, const Case& c, bool law) {
  std::vector<std::string> states, overlaps;
  for (const auto& [stem, group] : columns.groups) {
    const std::string role = meaning_of(stem);
    const bool runs = law && group.size() > 1;
    // What a lone group without a telling name holds is left to its shape.
    if (columns.groups.size() == 1 && (stem.empty() || stem == "x" || runs)) return stem;
    if (!law && group.size() == c.dimension * c.model.rank && !is_companion(role) && role != "samples")
      states.push_back(stem);
    if (role == "overlap" || (runs && (stem == "run" || stem == "seed"))) overlaps.push_back(stem);
  }
  for (const auto& entry : columns.groups) {
    if (law && overlaps.empty() && names_a_loss(entry.first)) return entry.first;
  }
  std::vector<std::string>& fitting = states.empty() ? overlaps : states;
  if (fitting.size() > 1) std::erase_if(fitting, [](const std::string& stem) { return role_of(stem) != "x"; });
  if (fitting.size() != 1)
    refuse(
        "{}: it is not clear which column to judge, as the table has {}; name a state's columns x0, x1, …, choose "
        "one with --column, or remove that line if it is a title",
        table.file, listing(table, columns));
  return fitting[0];
}

// The stride is the commonest gap. A shorter one comes from one more row, such as the start or the end.
std::size_t stride_of(const Indices& filled) {
  if (filled.size() == 1) return std::max<std::size_t>(filled[0], 1);
  std::map<std::size_t, std::size_t> count;
  for (std::size_t i = 1; i < filled.size(); ++i) count[filled[i] - filled[i - 1]] += 1;
  return std::ranges::max_element(count, {}, [](const auto& entry) { return entry.second; })->first;
}

// Holes are NaN only as exceptions to the stride. Those that are common, follow one another, or together take most
// of the column may as well be a schedule, such as 0, 1, 2, 4, 8 or 0, 1, 50, 51.
// Hole i follows the i-th filled step.
bool are_exceptions(const Indices& holes, std::size_t filled, std::size_t lost) {
  const std::size_t inner = holes.size() - std::ranges::count(holes, filled - 1);
  const bool common = inner > 0 && 3 * inner >= filled - 1;
  const bool in_a_row = std::ranges::adjacent_find(holes, [](auto i, auto j) { return i + 1 == j; }) != holes.end();
  const bool most = holes.size() > 1 && lost >= filled;
  return !common && !in_a_row && !most;
}

// The rows at which a group was logged, as numbers or as NaN. An empty cell is either a step that was not logged,
// or a NaN as pandas and R write it. It is NaN where a number was due, if the group is logged at every k-th step.
Indices logged_rows(const Table& table, const Columns& columns, const Indices& group) {
  Indices logged;
  Indices first_rows;  // of each step, since rows that share a step count as one
  Indices filled;      // the steps at which the group has something
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    const Row& row = table.rows[i];
    if (i == 0 || !columns.step || row.cells[*columns.step].value != table.rows[i - 1].cells[*columns.step].value)
      first_rows.push_back(i);
    if (std::ranges::all_of(group, [&](std::size_t j) { return row.cells[j].empty; })) continue;
    if (logged.empty() || logged.back() < first_rows.back()) filled.push_back(first_rows.size() - 1);
    logged.push_back(i);
  }
  if (filled.empty()) refuse("{}: the column {} is empty", table.file, names_of(table, group));

  const std::size_t steps = first_rows.size();
  const std::size_t stride = stride_of(filled);
  Indices holes, lost;
  for (std::size_t i = 0; i < filled.size(); ++i) {
    const std::size_t next = i + 1 < filled.size() ? filled[i + 1] : steps;
    if (filled[i] + stride < next) holes.push_back(i);
    for (std::size_t due = filled[i] + stride; due < next; due += stride) lost.push_back(first_rows[due]);
  }
  // A sparse column may leave out the start, and so begin one stride late.
  const bool late = filled[0] > (stride == 1 ? 0 : stride);
  const bool regular = are_exceptions(holes, filled.size(), lost.size());
  // A run that turns NaN stays so. A column that is mostly empty, and has a number at both ends, follows a
  // schedule.
  if (!regular && filled.front() == 0 && filled.back() == steps - 1 && 2 * filled.size() < steps) return logged;
  if (late || !regular)
    refuse(
        "{}: line {}: the column {} is empty, and no pattern tells whether that is NaN or a step that was not "
        "logged; write nan, or leave out the rows in which it was not logged",
        table.file, table.rows[late ? 0 : lost[0]].line, names_of(table, group));
  logged.insert(logged.end(), lost.begin(), lost.end());
  std::ranges::sort(logged);
  return logged;
}

Cells cells_at(const Table& table, const Indices& group, const Indices& rows) {
  Cells cells;
  for (const std::size_t i : rows) {
    for (const std::size_t j : group) cells.push_back(&table.rows[i].cells[j]);
  }
  return cells;
}

// A group at some rows. An empty cell is NaN in a row that is among `logged`.
Array array_of(const Table& table, const Indices& group, const Indices& rows, const Indices& logged,
               const std::string& name) {
  for (const std::size_t j : group) {
    if (!table.not_a_number[j].empty()) refuse("{}: {}", table.file, table.not_a_number[j]);
  }
  const Cells cells = cells_at(table, group, rows);
  std::vector<double> values;
  for (const Cell* cell : cells) {
    const std::size_t row = rows[values.size() / group.size()];
    values.push_back(cell->number || std::ranges::binary_search(logged, row) ? cell->value : not_logged);
  }
  Array array = Array::of(name, {rows.size(), group.size()}, std::move(values));
  // A first row in full does not speak for the rest: it may be a pasted start.
  array.printing = printing_of(std::span(cells).subspan(rows.size() > 2 ? group.size() : 0));
  return array;
}

// One group as a log, with its steps and what its digits tell.
SavedArrays log_of(const Table& table, const Columns& columns, const Case& c, const std::string& stem,
                   const Indices& rows) {
  const Indices& group = columns.groups.at(stem);
  const Array values = array_of(table, group, rows, rows, table.file);
  SavedArrays saved{{{role_of(stem) == "overlap" ? "overlap" : "x", values}}, {}, true, "a table without a header"};
  if (table.header_line != 0)
    saved.source = fmt::format("the column{} {}{}", group.size() > 1 ? "s" : "", names_of(table, group),
                               columns.step ? ", with the steps in " + names_of(table, {*columns.step}) : "");
  if (columns.step) {
    saved.arrays.emplace("step", array_of(table, {*columns.step}, rows, rows, table.file + " (step column)"));
  } else if (rows.size() < table.rows.size()) {
    if (table.rows.size() != c.steps + 1)
      refuse("{}: has empty cells, so it needs a column named step", table.file);
    saved.arrays.emplace("step",
                         Array::of(table.file, {rows.size()}, std::vector<double>(rows.begin(), rows.end())));
  }
  const Cells cells = cells_at(table, group, rows);
  if (std::ranges::all_of(cells, could_be_float)) saved.precision = binary32;
  if (std::ranges::any_of(cells, [](const Cell* cell) { return cell->tail[0] != 0; })) {
    std::vector<double> tails;
    for (const Cell* cell : cells) tails.insert(tails.end(), cell->tail.begin(), cell->tail.end());
    saved.arrays.emplace("x_tail", Array::of(table.file, {rows.size(), group.size(), 2}, std::move(tails)));
  }
  const Row& last = table.rows[rows.back()];
  const bool ends_the_file = !table.ends_in_a_line_end && cells.back() == &table.rows.back().cells.back();
  if (ends_the_file && cells.back()->number && cells.back()->digits + 2 < values.printing.fewest)
    saved.cut_line = last.line;
  if (is_blank(last)) saved.bare_line = last.line;
  return saved;
}

// A group beside the one that is judged at `rows` is an input, a companion, or overlaps at steps of their own.
void add_beside(SavedArrays& saved, const Table& table, const Columns& columns, const Case& c,
                const std::string& stem, const Indices& rows) {
  const Indices& group = columns.groups.at(stem);
  const std::string role = meaning_of(stem);
  const std::string place = fmt::format("{} (column {})", table.file, names_of(table, group));
  if (role == "samples" || role == "labels" || role == "step_size")
    saved.inputs.emplace(role, array_of(table, group, rows, {}, place));
  if (!is_companion(role) && !role.ends_with("_next")) return;
  if (const Indices own = logged_rows(table, columns, group); std::ranges::includes(rows, own)) {
    saved.arrays.emplace(role, array_of(table, group, rows, own, place));
  } else if (role == "overlap") {
    saved.others.push_back(log_of(table, columns, c, stem, own));
  } else {
    refuse("{}: has rows in which {} is not logged, and cannot be judged there", place, saved.source);
  }
}

std::size_t rows_written(const Table& table) {
  return table.rows.size() - std::ranges::count_if(table.rows, is_blank);
}

// "0,1", "1,0", "2,1", … read as one column with decimal commas, and as an index beside whole numbers.
bool may_hide_an_index(const Table& table) {
  const auto breaks = [](const Row& a, const Row& b) {
    return std::floor(a.cells[0].value) + 1 != std::floor(b.cells[0].value);
  };
  return table.names.size() == 1 && table.rows.size() > 3 &&
         std::ranges::adjacent_find(table.rows, breaks) == table.rows.end();
}

}  // namespace

SavedArrays log_in_table(Table table, const Case& c, const Choosing& choosing) {
  const std::size_t under_the_first = rows_written(table) - 1;
  drop_numbered_header(table, under_the_first == c.steps + 1 || under_the_first == c.recorded_rows());
  Columns columns = columns_of(table, c.dimension * c.model.rank);
  // Where nothing numbers the rows, a line of only separators is a row if the case needs one more.
  std::size_t kept = rows_written(table);
  const std::size_t needed = columns.numbered ? 0 : rows_needed(c, choosing.steps, kept, table.rows.size());
  std::erase_if(table.rows, [&](const Row& row) { return is_blank(row) && ++kept > needed; });

  const std::string judged = choosing.column ? asked_for(table, columns, *choosing.column)
                                             : states_or_overlaps(table, columns, c, choosing.law);
  const Indices rows = logged_rows(table, columns, columns.groups.at(judged));
  SavedArrays saved = log_of(table, columns, c, judged, rows);
  saved.chosen = columns.groups.size() > 1 || choosing.column;
  if (choosing.law && names_a_loss(judged)) {
    saved.arrays.emplace("loss", saved.arrays.extract(saved.arrays.contains("x") ? "x" : "overlap").mapped());
    return saved;
  }
  for (const auto& [stem, group] : columns.groups) {
    const bool passed_over = role_of(stem) == "overlap" && (choosing.column || choosing.law);
    if (group != columns.groups.at(judged) && !passed_over) add_beside(saved, table, columns, c, stem, rows);
  }
  return saved;
}

Arrays inputs_in_table(Table table, const Case& c, const std::string& role) {
  const auto entries = static_cast<std::size_t>(role == "samples" ? c.sample_entries() : 1);
  std::erase_if(table.rows, is_blank);
  // Labels often begin with 0, so theirs is in doubt only if they have one row too many, and is never dropped.
  const std::size_t count = table.rows.size();
  if (entries > 1 ? count != c.sample_rows() : count == c.sample_rows() + 1)
    drop_numbered_header(table, entries > 1);
  if (may_hide_an_index(table))
    refuse("{}: its rows may be an index and a whole number, or have a decimal comma; leave out the index",
           table.file);
  const Columns columns = columns_of(table, entries);
  Indices rows(table.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  // Labels and step sizes may stand beside samples. The input itself is the one other group of its width.
  Arrays arrays;
  std::vector<Indices> fitting;
  for (const auto& [stem, group] : columns.groups) {
    const std::string other = meaning_of(stem);
    if (role == "samples" && group.size() == 1 && (other == "labels" || other == "step_size")) {
      arrays.emplace(other, array_of(table, group, rows, rows, table.file));
    } else if (group.size() == entries || (role != "samples" && columns.groups.size() == 1)) {
      fitting.push_back(group);
    }
  }
  if (fitting.size() != 1)
    refuse(
        "{}: a row of {} has {} entries, and the table has {}; name their columns with one stem, as in a0, a1, …{}",
        table.file, role, entries, listing(table, columns),
        c.model.labelled ? ", and a column of labels 'label' or 'y'" : "");
  Shape shape = role == "samples" ? sample_shape(c, 0) : Shape{0, fitting[0].size()};
  shape[0] = rows.size();
  arrays.emplace(role, array_of(table, fitting[0], rows, rows, table.file).reshaped(shape));
  return arrays;
}

}  // namespace sgdref

#include "sgdref/io/log.hpp"

#include "sgdref/io/case_names.hpp"
#include "sgdref/io/folder_writer.hpp"

namespace sgdref {
namespace {

// One parameter at that row, or with `next` one step after it. `logged` is a Log for x, and else a LoggedParameter.
void read_parameter(auto& logged, std::uint64_t row, bool next, const Parameter& p, State& state) {
  read_parameter_array(next ? *logged.next : logged.values, row, p, state.x);
  state.tail = {};
  if (!logged.tail) return;
  Matrix<double> pairs;
  read_matrix(*logged.tail, row, p.size(), 2, pairs);
  for (std::size_t k = 0; k < 2; ++k) state.tail.at(k) = p.from_c_order(column_of(pairs, k));
  // NaN in a tail is NaN in the state.
  state.x.assign([](double x, double a, double b) { return x + 0 * (a + b); }, state.x, state.tail[0],
                 state.tail[1]);
}

// With pairs, a gradient goes with the second state.
void read_beside(Log& log, std::uint64_t row, bool next, const Parameters& parameters, State& state) {
  for (LoggedValue& value : log.beside) {
    const std::uint64_t place = value.by_step ? log.step_of(row + (log.row_added ? 1 : 0)) : row;
    if (place < value.first_row || (log.next && !next && !value.next)) continue;
    read_parameter_array(next && value.next ? *value.next : value.values, place - value.first_row,
                         parameters[value.parameter], state.logged[value.name]);
  }
}

void read_state(Log& log, std::uint64_t row, bool next, const Case& c, State& state) {
  state.logged.clear();
  if (log.further.empty() && log.beside.empty() && !c.model.custom) {
    const std::size_t rows = log.holds == Log::Holds::states ? c.dimension : c.model.teacher_rank;
    return read_parameter(log, row, next, {.rows = rows, .columns = c.model.rank}, state);
  }
  const Parameters parameters = c.parameters();
  std::vector<State> parts(parameters.size());
  read_parameter(log, row, next, parameters[0], parts[0]);
  for (std::size_t k = 1; k < parts.size(); ++k)
    read_parameter(log.further[k - 1], row, next, parameters[k], parts[k]);
  state = {parameters.table_of<double>([&](std::size_t k) -> const Matrix<double>& { return parts[k].x; }), {}};
  for (std::size_t n = 0; n < 2 && parts[0].has_tail(); ++n)
    state.tail.at(n) = parameters.table_of<double>([&](std::size_t k) { return parts[k].tail.at(n); });
  read_beside(log, row, next, parameters, state);
}

void take_further_parameters(const Case& c, Arrays& arrays, Log& log) {
  for (const Parameter& p : c.parameters()) {
    const auto required = [&](const std::string& suffix, const Shape& wanted) {
      const auto given = arrays.find(role_of_parameter(c, p) + suffix);
      if (given == arrays.end()) {
        refuse("{}: {}, so the log needs the array '{}', of shape {}; save it in an archive beside {}",
               log.values.name(),
               c.model.kind == "network" ? "the case has model.train" : "the model has several parameters",
               p.name + suffix, shape_text(wanted), c.parameters()[0].name);
      }
      given->second.require_shape(wanted, "one row for each state");
      return given->second.rows() == wanted[0] ? given->second : given->second.reshaped(wanted);
    };
    if (p.first_row == 0) continue;
    Shape shape = parameter_shape(p, log.values.rows());
    LoggedParameter& logged = log.further.emplace_back(LoggedParameter{required("", shape)});
    if (log.next) logged.next = required("_next", shape);
    shape.push_back(2);
    if (log.tail) logged.tail = required("_tail", shape);
  }
}

// A gradient leads to a state, so the start has none. A buffer may leave out its start too.
void place_rows(const Case& c, const Log& log, LoggedValue& value) {
  const std::uint64_t states = log.values.rows();
  const std::uint64_t rows = value.values.rows();
  const bool is_gradient = value.name.ends_with(".grad");
  const bool has_start = !log.next && log.step_of(0) == 0;
  if (rows == states && !(is_gradient && has_start)) return;
  value.by_step = !(has_start && rows + 1 == states);
  value.first_row = value.by_step && !is_gradient && rows == c.steps + 1 ? 0 : 1;
  if (!value.by_step || (!log.next && rows + value.first_row == c.steps + 1)) return;
  refuse("{}: has {} rows, and needs {}: one for each {}", value.values.name(), rows,
         states - (is_gradient && has_start ? 1 : 0), is_gradient ? "step" : "state");
}

// They are laid out as their parameter is.
void take_values_beside(const Case& c, const Arrays& arrays,
                        const std::function<Array(const Array&, const Shape&)>& as_x, Log& log) {
  const Parameters parameters = c.parameters();
  for (const auto& [name, array] : arrays) {
    const auto p = std::ranges::find(parameters, name.substr(0, name.find('.')), &Parameter::name);
    if (name.find('.') == std::string::npos || name.ends_with("_next") || p == parameters.end()) continue;
    if (log.holds != Log::Holds::states) refuse("{}: can be judged only beside the states", array.name());
    const auto laid_out = [&](const Array& given) {
      const Shape shape = parameter_shape(*p, given.rows());
      if (p->first_row == 0) return as_x(given, shape);
      given.require_shape(shape, "with rows of its parameter's shape, it");
      return given;
    };
    LoggedValue& value = log.beside.emplace_back(
        LoggedValue{name, static_cast<std::size_t>(p - parameters.begin()), laid_out(array)});
    place_rows(c, log, value);
    if (!log.next || name.ends_with(".grad")) continue;
    if (!arrays.contains(name + "_next"))
      refuse("{}: in a log of pairs it needs {}_next beside it", array.name(), name);
    arrays.at(name + "_next").require_shape(array.shape(), "that of " + name);
    value.next = laid_out(arrays.at(name + "_next"));
  }
}

// A way to take each row of an array as an m×n matrix.
struct MatrixLayout {
  bool transposed = false;
  std::string words;

  [[nodiscard]] Array of(const Array& array, const Shape& shape) const {
    if (!transposed) return array.has_shape(shape) ? array : array.reshaped(shape);
    return array.reshaped({shape[0], shape[2], shape[1]}).with_rows_transposed();
  }
};

// With `as_it_is` none is transposed.
std::vector<MatrixLayout> layouts_of(const Array& array, const Shape& shape, bool as_it_is) {
  const bool matrix = shape.size() == 3 && shape[1] > 1 && shape[2] > 1;
  const bool flat = matrix && array.has_shape({shape[0], shape[1] * shape[2]});
  std::vector<MatrixLayout> layouts;
  if (flat || array.has_shape(shape)) layouts.emplace_back();
  if (matrix && !as_it_is && (flat || array.has_shape({shape[0], shape[2], shape[1]})))
    layouts.push_back(
        {true, flat ? "each matrix flattened by columns" : "each matrix transposed, with our columns as its rows"});
  return layouts;
}

[[noreturn]] void refuse_shape(const Array& values, const Shape& whole) {
  const Shape& shape = values.shape();
  const auto steps =
      std::ranges::find_if(shape, [&](std::uint64_t n) { return n == whole[0] || n + 1 == whole[0]; });
  if (shape.size() > whole.size() && steps != shape.end()) {
    refuse(
        "{}: has the shape {}, but a candidate with every step is {}; if an axis counts runs, name it, as in "
        "--runs-axis {}",
        values.name(), shape_text(shape), shape_text(whole), steps == shape.begin() ? 1 : 0);
  }
  values.require_shape(whole, "a candidate with every step");
  refuse("{}: has no rows", values.name());
}

void take_companions(const Case& c, const Arrays& arrays, Log& log) {
  const std::size_t r = c.model.rank;
  for (const auto& [role, array] : arrays) {
    const bool trained = c.model.trains(role) && c.parameters()[*c.model.trains(role)].rows == 1;
    if (!(role == "Q" || role == "norm" || (role == "overlap" && arrays.contains("x")) ||
          (trained && log.holds == Log::Holds::overlaps)))
      continue;
    // One norm for a whole matrix is Frobenius'.
    Companion companion{role,
                        role == "overlap" ? c.model.teacher_rank
                        : role == "Q"     ? r
                                          : 1,
                        (role == "norm" && array.row_size() == 1) || role == "output_bias" ? 1 : r};
    const Shape shape{log.values.rows(), companion.rows, companion.columns};
    for (const MatrixLayout& layout : layouts_of(array, shape, false))
      companion.layouts.push_back(layout.of(array, shape));
    if (companion.layouts.empty()) {
      refuse(
          "{}: has the shape {}, but '{}' with one value for each row of the log is {}; rename it if it is "
          "something else",
          array.name(), shape_text(array.shape()), role, shape_text(c.model.has_columns ? shape : Shape{shape[0]}));
    }
    log.companions.push_back(std::move(companion));
  }
}

Log log_of(const Case& c, Arrays& arrays, const Array& values, const Shape& shape, const MatrixLayout& layout,
           bool states) {
  Log log{.values = layout.of(values, shape),
          .holds = states ? Log::Holds::states : Log::Holds::overlaps,
          .format = values.type().format(),
          .layout = layout.words};
  if (arrays.contains("x_tail")) {
    Shape of_tail = values.shape();
    of_tail.push_back(2);
    arrays.at("x_tail").require_shape(of_tail, "the tail of these states");
    log.tail = arrays.at("x_tail");
    log.format = binary128;
  }
  if (arrays.contains("x_next")) {
    if (!states || log.tail || !arrays.contains("step"))
      refuse("{}: spot checks need x, x_next and step, and no tail", arrays.at("x_next").name());
    arrays.at("x_next").require_shape(values.shape(), "that of x");
    log.next = layout.of(arrays.at("x_next"), shape);
  }
  if (states) take_further_parameters(c, arrays, log);
  take_companions(c, arrays, log);
  return log;
}

}  // namespace

void Log::read_next(std::uint64_t row, const Case& c, State& state) { read_state(*this, row, true, c, state); }

void Log::read(std::uint64_t row, const Case& c, State& state) {
  if (row == 0 && first_row) {
    state = *first_row;
    return;
  }
  read_state(*this, row_added ? row - 1 : row, false, c, state);
  // Text is the nearest decimal to the stored value, so rounding it again gives that value back.
  if (rounds_to) {
    Rounder round(*rounds_to, 0);
    for (std::size_t i = 0; i < state.x.size(); ++i) state.x[i] = round(DoubleDouble(state.x[i]));
  }
}

Log make_log(const Case& c, Arrays arrays) { return readings_of(c, {std::move(arrays)}, {})[0]; }

std::vector<Log> readings_of(const Case& c, SavedArrays saved, const StepOptions& options) {
  Arrays& arrays = saved.arrays;
  const bool named_states = arrays.contains("x");
  if (!named_states && !arrays.contains("overlap")) refuse("the candidate has neither states nor overlaps");
  const Array& values = arrays.at(named_states ? "x" : "overlap");
  const std::uint64_t rows = values.rows();
  const bool as_it_is = arrays.contains("x_tail") || c.model.custom;
  const bool states = named_states && !layouts_of(values, state_shape(c, rows), as_it_is).empty();
  if (c.model.custom && !states)
    values.require_shape(state_shape(c, rows), "with a row for each state, the case's");
  const auto shape_with = [&](std::uint64_t count) {
    return states ? state_shape(c, count) : overlap_shape(c, count);
  };
  const std::vector<MatrixLayout> layouts = layouts_of(values, shape_with(rows), as_it_is);
  // One state alone has the shape of N overlaps.
  const bool one_state = !states && named_states && rows == c.dimension && rows != c.steps + 1 && rows != c.steps &&
                         rows != c.recorded_rows() && !arrays.contains("step") && options.every == 0;
  if (rows == 0 || layouts.empty() || one_state)
    refuse_shape(values, named_states ? state_shape(c, c.steps + 1) : overlap_shape(c, c.steps + 1));

  std::vector<Log> readings;
  for (const Steps& steps : read_steps(c, arrays, values, shape_with(c.steps + 1), options)) {
    for (const MatrixLayout& layout : layouts) {
      Log& log = readings.emplace_back(log_of(c, arrays, values, shape_with(rows), layout, states));
      if (log.next || rows != c.steps + 1) log.step = steps.of_row;
      std::tie(log.only_if_it_passes, log.text, log.cut_line) =
          std::tie(steps.only_if_it_passes, saved.text, saved.cut_line);
      const auto as_x = [&](const Array& given, const Shape& shape) {
        Shape of_values = values.shape();
        of_values[0] = given.rows();
        given.require_shape(of_values, "with rows of its parameter's shape, it");
        return layout.of(given, shape);
      };
      take_values_beside(c, arrays, as_x, log);
    }
  }
  return readings;
}

}  // namespace sgdref

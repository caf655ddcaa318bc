// `study`.
#include "sgdref/commands/commands.hpp"
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

Result write_study(const Study& study, const StudyStore& store, const fs::path& folder) {
  const Report page = study_page(study);
  const Json json = store.write_results(study_json(study), each_trial(study).csv(), page.html());
  std::string resumed =
      store.resumed() == 0 ? "" : fmt::format("went on from {} finished trials\n", store.resumed());
  if (store.outdated() > 0) {
    resumed += fmt::format(
        "left out {} trials of an earlier sgdref, whose narrow runs rounded the step size to their format; those "
        "needed were done again\n",
        store.outdated());
  }
  return {json,
          fmt::format("{}\n\n{}\n{}\n{}{}wrote results.csv and report.html in {}\n", study_answer(study),
                      outcome_table(study).text(), path_table(study).text(),
                      study.parts.empty() ? "" : parts_table(study).text() + "\n", resumed, folder.string()),
          0, page.problem()};
}

}  // namespace

Result study_command(const Case& c, const StudyRequest& request, const fs::path& folder, bool replace,
                     const Progress& progress) {
  if (c.shortcut)
    refuse("{}: shortcut: it has a law and no path, and a study compares paths; use the dense tensor", c.name);
  require_room(c, sizeof(Quad));
  if (request.precisions.empty()) refuse("--precisions: the list is empty");
  std::vector<Precision> precisions(request.precisions.size());
  std::ranges::transform(request.precisions, precisions.begin(), parse_precision);
  for (const Precision& precision : precisions) {
    if (precision.narrowing) require_part({c, drawn_inputs(c)}, precision);
  }
  if (request.search_accumulator == binary128) refuse("--accumulate: quad does not mix with another format");
  const StudyOptions& options = request.options;
  if (options.runs < 2 || options.runs > 1000) refuse("--runs: must be from 2 to 1000, not {}", options.runs);
  Gauge(c.model).require_level(options.until);
  if (c.model.custom) std::ignore = Gauge(c.model).of_states(c, drawn_inputs(c));  // for its refusals
  if (!(options.overlap_tolerance > 0 && options.time_tolerance > 0)) refuse("a tolerance must be positive");
  StudyStore store(folder, {{"format", 1}, {"case", *c.json}, {"runs", options.runs}, {"until", options.until}},
                   replace);

  Study study{request, StudyGrid(c, options.runs, options.until)};
  const Progress of_whole = part_of(progress, 0, request.by_parts ? 0.5 : 1);
  compare_precisions(study, precisions, store, part_of(of_whole, 0, request.search ? 0.55 : 1));
  if (request.search) {
    write_study(study, store, folder);
    study.searches = {fewest_bits(study, Rounding::nearest, store, part_of(of_whole, 0.55, 0.65)),
                      fewest_bits(study, Rounding::stochastic, store, part_of(of_whole, 0.65, 1))};
  }
  if (request.by_parts) {
    write_study(study, store, folder);
    study.parts = fewest_bits_of_parts(study, store, part_of(progress, 0.5, 1));
  }
  Result result = write_study(study, store, folder);
  store.finish();
  return result;
}

}  // namespace sgdref

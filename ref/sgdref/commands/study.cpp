#include "sgdref/commands/study.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/report/study_answer.hpp"
#include "sgdref/report/study_page.hpp"
#include "sgdref/report/study_records.hpp"

namespace sgdref {

namespace {

Result write_study(const StudySummary& summary, const StudyStore& store, const fs::path& folder) {
  const Report page = study_page(summary);
  const Json json = store.write_results(study_json(summary), each_trial(summary).csv(), page.html());
  std::string resumed =
      store.resumed() == 0 ? "" : fmt::format("went on from {} finished trials\n", store.resumed());
  if (store.outdated() > 0) {
    resumed += fmt::format(
        "left out {} trials of an earlier sgdref, whose narrow runs rounded the step size to their format; those "
        "needed were done again\n",
        store.outdated());
  }
  return {json,
          fmt::format("{}\n\n{}\n{}\n{}wrote results.csv and report.html in {}\n", answer(summary),
                      outcome_table(summary).text(), path_table(summary).text(), resumed, folder.string()),
          0, page.problem()};
}

}  // namespace

Result study_command(const Case& c, const StudyRequest& request, const fs::path& folder, bool replace,
                     const Progress& progress) {
  if (c.shortcut)
    refuse("{}: shortcut: it has a law and no path, and a study compares paths; use the dense tensor", c.name);
  require_room(c, sizeof(Quad));
  if (request.precisions.empty()) refuse("--precisions: the list is empty");
  std::vector<Precision> precisions;
  std::transform(request.precisions.begin(), request.precisions.end(), std::back_inserter(precisions),
                 parse_precision);
  if (request.search_accumulator == binary128) refuse("--accumulate: quad does not mix with another format");
  const StudyOptions& options = request.options;
  check_options(options);
  StudyStore store(folder, {{"format", 1}, {"case", *c.json}, {"runs", options.runs}, {"until", options.until}},
                   replace);
  const auto phase = [&](double from, double to) -> Progress {
    return [=, &progress](double done) { report(progress, std::lerp(from, to, done)); };
  };

  PrecisionStudy study(c, options, store);
  const std::vector<Comparison> comparisons = study.compare(precisions, phase(0, request.search ? 0.55 : 1));
  StudySummary summary = summarise(c, options, study, comparisons);
  summary.search_accumulator = request.search_accumulator;
  if (request.search) {
    write_study(summary, store, folder);
    for (const Rounding rounding : {Rounding::nearest, Rounding::stochastic}) {
      const Progress own = rounding == Rounding::nearest ? phase(0.55, 0.65) : phase(0.65, 1);
      summary.searches.push_back(summarise(rounding, study.fewest_bits(rounding, request.search_accumulator, own)));
    }
  }
  summary.complete = true;
  Result result = write_study(summary, store, folder);
  store.finish();
  return result;
}

}  // namespace sgdref

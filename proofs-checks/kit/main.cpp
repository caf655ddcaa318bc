// Runs the checks, and keeps the ledger.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>
#include <set>

#include "kit/figures.hpp"
#include "kit/ledger.hpp"

namespace sgdref::proofs {
namespace {

namespace fs = std::filesystem;

struct Entry {
  fs::path file;
  Evidence evidence;
  std::string source, statement;
  std::vector<std::string> rejected, measured, resolutions;
  std::vector<Tally> tallies;
};

std::map<std::string, Entry>& entries() {
  static std::map<std::string, Entry> by_suite;
  return by_suite;
}

Entry& running() { return entries().at(testing::UnitTest::GetInstance()->current_test_suite()->name()); }

std::string cell(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) {
    if (!text.empty()) text += "<br>";
    for (const char c : item) text += c == '|' ? "\\|" : std::string(1, c);
  }
  return text;
}

// Rounded down, so that a printed bound is still a bound.
std::string at_most(double probability) { return fmt::format("{:.3f}", std::floor(1000 * probability) / 1000); }

std::vector<std::string> strength(const Entry& entry) {
  std::vector<std::string> lines = entry.resolutions;
  if (entry.tallies.empty()) return lines;
  double bound = 1, power = 1;
  for (const Tally& found : entry.tallies) {
    bound = std::min(bound, found.lower_bound());
    power = std::min(power, found.power(0.9, 0.7));
  }
  lines.insert(lines.begin(), fmt::format("P ≥ {}, power {}", at_most(bound), at_most(power)));
  return lines;
}

// What the claim's file must add before it counts as a check, if anything.
const char* omission(const Entry& entry) {
  if (entry.rejected.empty()) return "rejects no wrong version of its claim";
  if (entry.evidence == Evidence::statistical && strength(entry).empty()) return "states no strength";
  return nullptr;
}

std::string row(const Entry& entry, bool passed) {
  constexpr std::array kinds{"exact, on drawn cases", "statistical, at finite N", "the exact law, at finite N",
                             "counterexample"};
  constexpr std::array results{"holds", "supported", "supported", "refuted as printed; the corrected form holds"};
  const auto kind = static_cast<std::size_t>(entry.evidence);
  return fmt::format("| {} | [{}](../proofs-checks/{}) | {} | {} | {} | {} | {} |", cell({entry.statement}),
                     entry.source, entry.file.string(), kinds.at(kind), passed ? results.at(kind) : "**FAILED**",
                     cell(entry.rejected), cell(strength(entry)), cell(entry.measured));
}

int run_checks(const fs::path& rows) {
  int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    if (suite.test_to_run_count() < suite.total_test_count() || GTEST_FLAG_GET(list_tests)) continue;
    const Entry& entry = entries().at(suite.name());
    if (omission(entry) != nullptr) {
      fmt::print("{}: {}\n", suite.name(), omission(entry));
      status = 1;
    }
    if (rows.empty()) continue;
    fs::create_directories(rows);
    std::ofstream(rows / (std::string(suite.name()) + ".row"))
        << row(entry, suite.Passed() && omission(entry) == nullptr) << '\n';
  }
  return tests.test_to_run_count() == 0 ? 1 : status;
}

std::vector<std::string> lines_of(const fs::path& file) {
  std::ifstream in(file);
  if (!in) throw std::runtime_error("cannot read " + file.string());
  std::vector<std::string> lines;
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

std::vector<std::string> table(const fs::path& rows) {
  std::vector<std::string> lines{
      "| claim | source and check | evidence | result | wrong versions rejected | strength | measured |",
      "|---|---|---|---|---|---|---|"};
  std::set<fs::path> files;
  for (const auto& [suite, entry] : entries()) files.insert(entry.file);
  for (const fs::path& file : files) lines.push_back(lines_of(rows / (file.stem().string() + ".row")).at(0));
  return lines;
}

int write_ledger(const fs::path& rows, const fs::path& ledger) {
  const std::vector<std::string> lines = table(rows);
  std::ofstream out(ledger);
  out << fmt::format(R"(# The ledger of claims

Each row is one file of `proofs-checks/`, which opens with the statement that it tests. [The papers](papers.md) names the
sources, BGJ and BGP, and [the theory](theory.md#the-symbols) the symbols. [The errata](errata.md) explain the rows that are refuted. No row is a proof.

`proofs-checks/long` writes this page, and its figures are from the {} set. `ctest -L proofs` runs the quick set, and
fails if any column but the last two differs from what it finds.

## The kinds of evidence

- **Exact** checks draw cases with RapidCheck and decide each in rationals, in intervals, or in quad within a stated
  rounding bound.
- **Statistical** checks sample runs at finite N, as evidence for statements on N → ∞. Each file fixes a finite-N reading
  of its claim. A comparison raises a false alarm on that reading once in 10⁶ seeds, unless the file gives another rate.
- **The exact law** of the hitting time is computed on a grid, without sampling, at N up to 10¹². Figures that come from
  it are marked "law".
- **Counterexamples** refute a statement as it is printed. The same file tests the form that holds.

Each check also runs on wrong versions of its claim, and must reject them.

The rows on BGJ follow its published text. Where a source is marked ‡, our copy of the talk lacks or garbles the
statement, and the row says what we test in its place.

## The strength of a check

Most statistical checks read "with high probability" as "with probability 0.9 or more", and count the runs in which the
event happens. Passing shows only that the count does not contradict 0.9, so the ledger gives two more figures.

- **P ≥** is a lower bound on the event's probability, at 99% confidence (Clopper and Pearson). The last column has it for
  each count. The column of strength has the least of the row.
- **Power** is the chance that the check fails if the event's probability is only 0.7. The long set refuses a count with
  a power below 0.99. The quick set takes 32 to 64 runs, and finds only gross errors.

A check that compares means, slopes or distributions gives the error that it finds 99 times in 100.

## The claims

)",
                     long_set ? "long" : "quick");
  for (const std::string& line : lines) out << line << '\n';
  return out.flush() ? 0 : 1;
}

// The last two columns depend on the set's sizes and on libm.
std::set<std::string> without_figures(const std::vector<std::string>& lines) {
  std::set<std::string> kept;
  for (const std::string& line : lines) {
    if (!line.starts_with('|')) continue;
    const std::string shorter = line.substr(0, line.rfind(" | "));
    kept.insert(shorter.substr(0, shorter.rfind(" | ")));
  }
  return kept;
}

int check_ledger(const fs::path& rows, const fs::path& ledger) {
  const auto found = without_figures(table(rows));
  const auto written = without_figures(lines_of(ledger));
  for (const std::string& line : found) {
    if (!written.contains(line)) fmt::print("only in the checks: {}\n", line);
  }
  for (const std::string& line : written) {
    if (!found.contains(line)) fmt::print("only in the ledger: {}\n", line);
  }
  if (found != written) fmt::print("{} is out of date: run proofs-checks/long\n", ledger.string());
  return found == written ? 0 : 1;
}

int dispatch(const std::vector<std::string>& words) {
  std::map<std::string, fs::path> paths{
      {"--rows", ""}, {"--write-ledger", ""}, {"--check-ledger", ""}, {"--figures", ""}};
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--long") {
      long_set = true;
    } else if (paths.contains(words[i]) && i + 1 < words.size()) {
      paths[words[i]] = words[i + 1];
      ++i;
    } else {
      throw std::runtime_error(
          "usage: proofs-checks [--gtest_filter=CLAIM.*] [--long] [--rows DIR]\n"
          "       proofs-checks --rows DIR (--write-ledger FILE | --check-ledger FILE)\n"
          "       proofs-checks --figures DIR");
    }
  }
  if (!paths["--write-ledger"].empty()) return write_ledger(paths["--rows"], paths["--write-ledger"]);
  if (!paths["--check-ledger"].empty()) return check_ledger(paths["--rows"], paths["--check-ledger"]);
  if (paths["--figures"].empty()) return run_checks(paths["--rows"]);
  draw_figures(paths["--figures"]);
  return 0;
}

}  // namespace

Claim::Claim(const char* file, Evidence evidence, const char* source, const char* statement) {
  const fs::path path(file);
  entries()[path.stem().string()] = {path.parent_path().filename() / path.filename(), evidence, source, statement};
}

void reject(const std::string& wrong_version, bool accepted) {
  EXPECT_FALSE(accepted) << "the check accepts a wrong version: " << wrong_version;
  std::vector<std::string>& rejected = running().rejected;
  if (!accepted && std::count(rejected.begin(), rejected.end(), wrong_version) == 0)
    rejected.push_back(wrong_version);
}

void note(const std::string& measured) {
  fmt::print("  {}\n", measured);
  running().measured.push_back(measured);
}

bool supports(const Tally& found) {
  if (long_set && found.power(0.9, 0.7) < wanted_power) throw std::logic_error("too few trials for the long set");
  running().tallies.push_back(found);
  return found.mostly();
}

void expect_mostly(const std::string& event, const Tally& found) {
  note(fmt::format("{}: {} of {}, P ≥ {}", event, found.successes, found.trials, at_most(found.lower_bound())));
  EXPECT_TRUE(supports(found)) << event;
}

void note_strength(const std::string& resolution) { running().resolutions.push_back(resolution); }

}  // namespace sgdref::proofs

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    return sgdref::proofs::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}

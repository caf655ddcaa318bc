#include "sgdref/diagnosis/explanation_wording.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "sgdref/io/case_file.hpp"

namespace sgdref {
namespace {

constexpr const char* advice = ". If that is meant, declare it: ";

// Drawn labels come from the student's activation unless the case names a teacher's.
void keep_the_teacher(const Problem& problem, Words& words) {
  const Json& model = problem.c.json->at("model");
  const bool changed =
      std::ranges::any_of(words, [](const std::string& word) { return word.starts_with("model.activation="); });
  if (!problem.inputs.drawn || !changed) return;
  const bool network = problem.c.model.kind == "network";
  if (network ? model.at("teacher").contains("activation") || model.at("teacher").contains("link")
              : model.contains("teacher"))
    return;
  const Json& f = model.at("activation");
  words.insert(words.end(), {"--set", fmt::format("model.teacher{}={}", network ? ".activation" : "",
                                                  f.is_string() ? f.get<std::string>() : f.dump())});
}

std::optional<Words> words_for(const Explanation& edits, const Problem& problem) {
  Words words;
  for (const Edit& edit : edits) {
    if (edit.change && edit.words.empty()) return {};
    for (const std::string& setting : edit.spell_out ? Words{} : edit.settings)
      words.insert(words.end(), {"--set", setting});
    words.insert(words.end(), edit.words.begin(), edit.words.end());
  }
  keep_the_teacher(problem, words);
  return words;
}

// Of those that come to the same lines, the first is kept.
std::vector<Explanation> spelt_out(const std::vector<Explanation>& found) {
  std::vector<Explanation> kept;
  std::set<std::string> seen;
  for (Explanation edits : found) {
    std::string changes;
    for (Edit& edit : edits) {
      if (edit.spell_out) edit.spell_out(edit);
      const std::string& message = edit.diagnosis.message;
      changes += message.substr(message.find('`') == std::string::npos ? 0 : message.find('`'));
    }
    if (seen.insert(changes).second) kept.push_back(edits);
  }
  return kept;
}

}  // namespace

bool passes_under(const Words& words, const Problem& problem, VerifyOptions options, const Passes& passes) {
  if (!problem.inputs.for_case) return false;
  Json json = *problem.c.json;
  try {
    for (std::size_t k = 0; k < words.size(); k += 2) {
      if (words[k] == "--set") apply_settings(json, {words[k + 1]});
      if (words[k] == "--radius") options.radius_sqrt_n = words[k + 1] == "sqrt-n";
      if (words[k] == "--precision") options.precision = parse_precision(words[k + 1]);
    }
    Problem other{parse_case(json, problem.c.name, Needs::inputs_given), {}};
    other.inputs = problem.inputs.for_case(other.c);
    return other.c.steps == problem.c.steps && passes(other, options);
  } catch (const InputError&) {
    return false;
  }
}

void withdraw_advice(Verdict& verdict) {
  verdict.passes_with.reset();
  for (Diagnosis& entry : verdict.diagnosis) entry.message = entry.message.substr(0, entry.message.find(advice));
}

std::string shell_words(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool plain = std::ranges::all_of(
        word, [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("-_.=+/:", c) != nullptr; });
    line += (line.empty() ? "" : " ") + (plain ? word : "'" + boost::replace_all_copy(word, "'", R"('\'')") + "'");
  }
  return line;
}

void word_explanations(const std::vector<Explanation>& found, const Problem& problem, const VerifyOptions& options,
                       const Passes& passes, Verdict& verdict) {
  const std::vector<Explanation> explanations = spelt_out(found);
  int number = 0;
  for (const Explanation& edits : explanations) {
    const std::size_t first = verdict.diagnosis.size();
    for (const Edit& edit : edits) verdict.diagnosis.push_back({edit.diagnosis.id, edit.diagnosis.message, number});
    std::string& message = verdict.diagnosis.at(first).message;
    if (edits.size() > 1)
      message.insert(0, edits.size() == 2 ? "together with the next: "
                                          : fmt::format("together with the next {}: ", edits.size() - 1));
    if (explanations.size() > 1)
      message += fmt::format(". The log cannot tell this from {} {}",
                             explanations.size() == 2 ? "the other explanation" : "the other explanations",
                             number == 0 ? "below" : "here");
    if (verdict.last_step == 1 &&
        std::ranges::any_of(edits, [](const Edit& edit) { return edit.step_factor != 1; }))
      message += ". One step cannot show that the factor is constant, so the cause may be any mistake in the model";
    if (const std::optional<Words> words = words_for(edits, problem);
        words && passes_under(*words, problem, options, passes)) {
      if (!verdict.passes_with) verdict.passes_with = words;
      message += advice + shell_words(*words);
    }
    ++number;
  }
  // A factor with a name of its own is a scale as well.
  const bool named_scale = std::ranges::count(verdict.diagnosis, "step-scale", &Diagnosis::id) > 0;
  if (explanations.empty() || explanations[0].size() != 1 || named_scale) return;
  if (const double factor = explanations[0][0].step_factor; factor != 1 && factor != 0) {
    verdict.diagnosis.push_back(step_scale_diagnosis(factor));
    verdict.diagnosis.back().explanation = number;
  }
}

}  // namespace sgdref

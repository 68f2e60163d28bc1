#include "runtime/evidence/log.h"

#include <array>
#include <random>

#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/log_reader.h"
#include "runtime/home/home.h"
#include "tests/unit/support.h"

namespace policyc::evidence {
namespace {

struct Log {
  TemporaryFolder folder;
  Home home = must(Home::open(folder.path()));
  PrivateKey key = must(home.read_private_key());

  [[nodiscard]] Result<> append() const {
    return TRY(LockedLog::open(home)).append(Event::trust, "data", key);
  }
  [[nodiscard]] std::string read(const std::string& name) const {
    return must(read_file(home.evidence() + "/" + name, mebibytes(1)));
  }
  // How many records there are; each must follow the one before.
  [[nodiscard]] std::uint64_t chained() const {
    std::optional<Digest> previous;
    std::uint64_t count = 0;
    must(for_each_line(home, [&](std::string_view line) -> Result<> {
      const Record record = TRY(parse_record(line));
      CHECK((record.sequence == ++count && record.previous == previous &&
             is_signed_by(record, key.public_key())));
      previous = digest_of(line);
      return {};
    }));
    return count;
  }
};

TEST_CASE("the log survives a writer's death at any byte") {
  Log log;
  must(log.append());
  const std::string head = log.read("head");
  const std::size_t first = log.read("log.jsonl").size();
  must(log.append());
  const std::string both = log.read("log.jsonl");
  for (std::size_t length = first; length <= both.size(); ++length) {
    log.folder.write("evidence/head", head);
    log.folder.write("evidence/log.jsonl", both.substr(0, length));
    must(log.append());
    CHECK(log.chained() == (length == both.size() ? 3 : 2));
  }
}

TEST_CASE("a log that has lost records takes no more") {
  Log log;
  must(log.append());
  const std::string first = log.read("log.jsonl");
  must(log.append());
  SUBCASE("cut") { log.folder.write("evidence/log.jsonl", first); }
  SUBCASE("headless") { must(remove_tree(log.home.log_head())); }
  SUBCASE("removed") { must(remove_tree(log.home.log())); }
  const Result<> appended = log.append();
  REQUIRE(error_of(appended).contains("has lost records"));
  CHECK(appended.error().remedy.starts_with("see `policyrun audit`"));
  CHECK(appended.error().text().contains("has lost records; see `policyrun audit`"));
}

TEST_CASE("lines read backwards are those read forwards, whatever their lengths") {
  Log log;
  std::mt19937 random(1);
  constexpr std::array<std::size_t, 6> lengths{0, 1, 4094, 8190, 16382, 262142};
  const auto some_text = [&](char letter) {
    const std::size_t about = lengths.at(random() % lengths.size());
    return std::string(about + (random() % 4), letter);
  };
  for (std::size_t round = 0; round < 60; ++round) {
    std::vector<std::pair<std::string, std::uint64_t>> lines;
    std::string text;
    for (const char letter : std::string_view("abcdefg").substr(0, round % 8)) {
      const std::string line = some_text(letter);
      text += line + "\n";
      lines.emplace_back(line, text.size());
    }
    log.folder.write("evidence/log.jsonl", text + some_text('~'));

    std::size_t count = 0;
    must(for_each_line(log.home, [&](std::string_view line) -> Result<> {
      CHECK((line == lines.at(count++).first));
      return {};
    }));
    REQUIRE(count == lines.size());
    must(for_each_line_backwards(log.home, [&](std::string_view line, Size length) {
      CHECK((std::pair(std::string(line), length.bytes) == lines.at(--count)));
      return Reading::go_on;
    }));
    CHECK(count == 0);
  }
}

TEST_CASE("an invalidation is found in whichever order jobs are asked about") {
  Log log;
  std::mt19937 random(1);
  std::vector<std::pair<Receipt, bool>> jobs;
  InvalidatedJobs invalidated(log.home);
  for (int step = 0; step < 150; ++step) {
    Receipt receipt;
    receipt.job_id = std::to_string(step);
    receipt.log_head = must(LockedLog::open(log.home)).head();
    must(log.append());
    jobs.emplace_back(receipt, false);
    auto& [chosen, is_withdrawn] = jobs[random() % jobs.size()];
    if (random() % 3 == 0) {
      must(record_event(log.home, Event::invalidated, Json::Object{{"job_id", *chosen.job_id}}));
      is_withdrawn = true;
    }
    if (random() % 5 == 0) invalidated = InvalidatedJobs(log.home);
    const auto& [asked, expected] = jobs[random() % jobs.size()];
    CHECK(invalidated.contains(asked) == expected);
  }
}

}  // namespace
}  // namespace policyc::evidence

#include "runtime/broker/masking/response_filter.h"

#include <zlib.h>

#include <random>

#include "tests/unit/support.h"

namespace policyc::broker {
namespace {

const std::string secret = "S3CR3T-VALUE";
const std::vector<SecretValue> secrets{{"a", secret}};
const net::Head deflated{.status = 200, .fields = {{"Content-Encoding", "deflate"}}};

struct Job {
  explicit Job(SearchMode search_mode, const Redactor& redactor = Redactor(secrets))
      : filter(redactor, search_mode,
               {[this](const net::Head& given) -> Result<> {
                  head = given;
                  return {};
                },
                [this](std::string_view piece) -> Result<> {
                  body += piece;
                  return {};
                },
                [this](Size so_far, Size more) -> Result<> {
                  if (so_far.bytes + more.bytes > quota) return fail("too much");
                  return {};
                }}) {}

  net::Head head;
  std::string body;
  std::uint64_t quota = largest_quantity;
  ResponseFilter filter;
};

std::string deflate(const std::string& text, int level = Z_DEFAULT_COMPRESSION) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  REQUIRE(compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                    reinterpret_cast<const Bytef*>(text.data()), text.size(), level) == Z_OK);
  return packed.substr(0, size);
}

// All that the job can read in a body, even in one that is cut.
std::string readable(const Job& job) {
  const auto decoder = must(Decoder::create(job.head.fields));
  if (!decoder) return job.body;
  std::string text;
  must(decoder->feed(job.body, [&](std::string_view piece) -> Result<> {
    text += piece;
    return {};
  }));
  return text;
}

TEST_CASE("a response is masked across pieces, and a failure lets no start of a secret out") {
  Job job(SearchMode::thorough);
  job.quota = 24;
  must(job.filter.start({.status = 200, .phrase = secret, .fields = {{"Echo", secret}}}, true));
  CHECK(job.head.phrase + job.head.fields.at(0).value == std::string(24, '*'));
  for (const char* piece : {"[S3CR", "3T-VALUE]", "S3CR3T-"}) must(job.filter.feed(piece));
  CHECK(!job.filter.feed("VALUE"));
  CHECK(job.body == "[************]");
}

TEST_CASE("a coding that cannot be searched is withheld only from a host that is given a secret") {
  const net::Head head{.status = 200, .fields = {{"Content-Encoding", "compress"}}};
  CHECK(Job(SearchMode::thorough, {}).filter.start(head, true));
  CHECK(Job(SearchMode::best_effort).filter.start(head, true));
  CHECK(!Job(SearchMode::thorough).filter.start(head, true));
}

TEST_CASE("after a pause, a best-effort search still masks the rest of a secret") {
  Job job(SearchMode::best_effort);
  must(job.filter.start({.status = 200}, true));
  must(job.filter.feed("a S3C"));
  must(job.filter.release());
  CHECK(job.body == "a S3C");
  must(job.filter.feed("R3T-VALUE b"));
  must(job.filter.finish());
  CHECK(job.body == "a S3C********* b");
}

TEST_CASE("a word that grows waits anew, and a row of marks does not") {
  Job job(SearchMode::best_effort);
  must(job.filter.start({.status = 200}, true));
  const auto is_put_off_by = [&](std::string_view piece) {
    const Instant due = job.filter.due();
    for (const Instant start = monotonic_time(); monotonic_time() == start;) continue;
    must(job.filter.feed(piece));
    return job.filter.due() != due;
  };
  must(job.filter.feed("working"));
  must(job.filter.release());
  must(job.filter.feed("."));
  CHECK(job.filter.due() != net::never);
  CHECK(!is_put_off_by("."));
  for (const char letter : secret.substr(0, secret.size() - 1)) CHECK(is_put_off_by({&letter, 1}));
  CHECK(job.body == "working");
}

TEST_CASE("a body that is decoded for masking counts with its decoded size") {
  Job job(SearchMode::thorough);
  job.quota = mebibytes(1).bytes;
  must(job.filter.start(deflated, true));
  CHECK(error_of(job.filter.feed(deflate(secret + std::string(2 * job.quota, ' ')))) == "too much");
}

TEST_CASE("only a thorough search follows a body that expands very far") {
  const std::string body = deflate(std::string(mebibytes(18).bytes, ' ') + secret, Z_BEST_SPEED);
  Job thorough(SearchMode::thorough);
  must(thorough.filter.start(deflated, true));
  must(thorough.filter.release());
  CHECK(error_of(thorough.filter.feed(body)).contains("holds a secret"));

  Job best_effort(SearchMode::best_effort);
  must(best_effort.filter.start(deflated, true));
  must(best_effort.filter.feed(body));
  must(best_effort.filter.finish());
  CHECK((best_effort.body == body));
}

TEST_CASE("however a body arrives, it passes unchanged, or no letter of its secret does") {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the cases must repeat
  for (int round = 0; round < 400; ++round) {
    CAPTURE(round);
    std::string text;
    for (auto length = random() % 3000; length > 0; --length) text += "abcdefg \n"[random() % 9];
    const bool has_secret = round % 2 == 0;
    const bool is_packed = round % 4 < 2;
    if (has_secret) text.insert(random() % (text.size() + 1), secret);
    const std::string body = is_packed ? deflate(text, static_cast<int>(random() % 10)) : text;

    Job job(SearchMode::thorough);
    net::Head head = is_packed ? deflated : net::Head{.status = 200};
    head.fields.push_back({"ETag", "\"a\""});
    Result<> outcome = job.filter.start(head, true);
    for (std::size_t start = 0; outcome && start < body.size();) {
      const std::string piece = body.substr(start, 1 + (random() % (round % 3 == 0 ? 3 : 500)));
      start += piece.size();
      outcome = job.filter.feed(piece);
      if (outcome && round % 5 < 3) outcome = job.filter.release();
    }
    if (outcome) outcome = job.filter.finish();

    CHECK(readable(job).find_first_of(secret) == std::string::npos);
    if (!has_secret) {
      must(outcome);
      CHECK((job.body == body && job.head.fields == head.fields));
    } else if (outcome) {
      CHECK((job.body.size() == text.size() && job.head.fields.empty()));
    }
  }
}

}  // namespace
}  // namespace policyc::broker
